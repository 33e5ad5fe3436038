// The loader takes no advice on addresses, and has no hook between relocating a library and running
// its constructors. So it runs on a thread of its own, whose seccomp filter turns two of its system
// calls into signals: `mmap`, for which we choose the address, and `mprotect`, which it calls after
// each relocation, before the dynamic section becomes read-only.
#include "libraries/placed_loading.hpp"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "base/bytes.hpp"
#include "linux/next_symbol.hpp"
#include "linux/signals/signals.hpp"

namespace edgedsm::distribute {
namespace {

/// A terabyte below the shared heap.
constinit std::uintptr_t next_address = 0x1f00'0000'0000;
/// More than the alignment that any segment asks for.
constexpr std::uintptr_t spacing_bytes = std::uintptr_t{2} << 20;

/// For the signal handler.
struct InProgress {
  Loading& loading;
  const link_map* last_seen;
};
constinit thread_local InProgress* in_progress = nullptr;

struct SystemCall {
  std::array<long, 6> arguments;
  long& result;
};

SystemCall system_call_in(void* context) {
  mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  auto* const registers = reinterpret_cast<long*>(machine.gregs);
  return {{registers[REG_RDI], registers[REG_RSI], registers[REG_RDX], registers[REG_R10],
           registers[REG_R8], registers[REG_R9]},
          registers[REG_RAX]};
#else
  auto* const registers = reinterpret_cast<long*>(machine.regs);
  return {{registers[0], registers[1], registers[2], registers[3], registers[4], registers[5]},
          registers[0]};
#endif
}

void take_new_constructors() {
  for (const link_map*& last = in_progress->last_seen; last->l_next != nullptr;) {
    last = last->l_next;
    in_progress->loading.fresh.push_back({last, Constructors({last->l_addr, last->l_ld})});
  }
}

void on_system_call(int /*signal*/, siginfo_t* info, void* context) {
  auto [given, result] = system_call_in(context);
  auto& [address, bytes, protection, flags, file, offset] = given;
  if (info->si_syscall == SYS_mprotect) take_new_constructors();
  // A library's first mapping spans all of it. It is of no file if it needs a larger alignment.
  const bool begins_library = info->si_syscall == SYS_mmap && (flags & MAP_FIXED) == 0 &&
                              ((flags & MAP_DENYWRITE) != 0 || protection == PROT_NONE);
  if (begins_library) {
    address = static_cast<long>(next_address);
    flags |= MAP_FIXED_NOREPLACE;
    next_address += round_up(bytes, spacing_bytes);
  }
  const long returned = syscall(info->si_syscall, address, bytes, protection, flags, file, offset);
  result = returned == -1 ? -errno : returned;
}

/// For the calling thread, and for good.
void trap_calls_of_the_loader() {
  const std::vector<LoadedObject> objects = LoadedObject::all();
  const Bytes loader =
      std::ranges::find(objects, getauxval(AT_BASE), &LoadedObject::dlpi_addr)->image();
  // The filter has 32-bit words, and the low one tells the loader from the C library.
  const auto start = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(loader.data()));
  std::array<sock_filter, 8> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, instruction_pointer)),
      BPF_STMT(BPF_ALU | BPF_SUB | BPF_K, start),
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, static_cast<std::uint32_t>(loader.size()), 4, 0),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 1, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{steps.size(), steps.data()};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0)
    fail_errno("dlopen needs a seccomp filter, to load a library at one address on all nodes");
}

void load_on_this_thread(const char* path, int flags, Loading& loading) {
  block_program_signals();
  unblock_signal(SIGSYS);
  InProgress progress{loading, _r_debug.r_map};
  while (progress.last_seen->l_next != nullptr) progress.last_seen = progress.last_seen->l_next;
  in_progress = &progress;
  trap_calls_of_the_loader();
  loading.handle = dlopen(path, flags);
  if (loading.handle != nullptr) return;
  loading.fresh.clear();
  // With RTLD_NOLOAD it fails without a message.
  if (const char* const error = dlerror()) loading.error = error;
}

}  // namespace

Loading load_in_place(const char* path, int flags) {
  struct sigaction action{};
  struct sigaction earlier{};
  action.sa_sigaction = on_system_call;
  action.sa_flags = SA_SIGINFO;
  EDGEDSM_NEXT(sigaction)(SIGSYS, &action, &earlier);
  const std::uintptr_t first_address = next_address;
  Loading loading;
  std::thread(load_on_this_thread, path, flags, std::ref(loading)).join();
  EDGEDSM_NEXT(sigaction)(SIGSYS, &earlier, nullptr);
  if (loading.handle == nullptr) next_address = first_address;
  return loading;
}

}  // namespace edgedsm::distribute
