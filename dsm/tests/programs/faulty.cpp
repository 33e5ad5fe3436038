// Programs that are wrong, or that end or handle signals in unusual ways.
#include <sys/mman.h>
#include <unistd.h>

#include <csetjmp>
#include <csignal>
#include <cstring>

#include "cases.hpp"

// Outside the namespace, so that a report can name them.
edgedsm::Lock first_lock;
int* volatile null_pointer;

[[gnu::noinline]] void dereference_null() { *null_pointer = 1; }

void (*volatile unmapped_code)() = reinterpret_cast<void (*)()>(0x1230);

[[gnu::noinline]] void call_unmapped_code() {
  unmapped_code();
  *null_pointer = 1;
}

namespace {

edgedsm::Barrier barrier;
int shared_value;
thread_local sigjmp_buf recovery;

void null_dereference() {
  on_last_worker([] { dereference_null(); });
}

/// The backtrace finds a return address that leads nowhere.
[[gnu::noinline]] void crash_on_a_damaged_stack() {
  static_cast<volatile std::uintptr_t*>(__builtin_frame_address(0))[1] = 0x1230;
  *null_pointer = 1;
  std::abort();
}

void null_with_handler() {
  std::signal(SIGSEGV, [](int) {
    std::printf("handler on node %d sees %d\n", edsm_node(), shared_value);
    std::exit(7);
  });
  shared_value = 5;
  null_dereference();
}

/// Catches a fault of each kind on private memory, with both signals blocked in between.
void own_handlers() {
  struct sigaction action{};
  action.sa_handler = [](int) { siglongjmp(recovery, 1); };
  sigfillset(&action.sa_mask);
  sigaction(SIGSEGV, &action, nullptr);
  sigaction(SIGBUS, &action, nullptr);
  edgedsm::run(edsm_slots(), [](int) {
    void* closed = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    void* past_the_end = mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, memfd_create("empty", 0), 0);
    for (void* page : {closed, past_the_end}) {
      if (sigsetjmp(recovery, 1) == 0) *static_cast<volatile char*>(page) = 1, std::exit(3);
      sigset_t all;
      sigset_t before;
      sigfillset(&all);
      sigprocmask(SIG_BLOCK, &all, &before);
      first_lock.lock();
      ++shared_value;
      first_lock.unlock();
      sigprocmask(SIG_SETMASK, &before, nullptr);
    }
  });
  expect(shared_value, 2L * edsm_slots(), "the count");
}

int recurse(volatile int* depth) {
  volatile int deeper = *depth + 1;
  return deeper < 0 ? 0 : recurse(&deeper) + deeper;
}

void stack_overflow() {
  on_last_worker([] { recurse(&shared_value); });
}

void lock_cycle() {
  auto* second_lock = new (edgedsm::allocate<edgedsm::Lock>(1, "second_lock")) edgedsm::Lock;
  edgedsm::run(3, [second_lock](int worker) {
    if (worker != 2) (worker == 0 ? first_lock : *second_lock).lock();
    barrier.wait(3);
    if (worker != 2) (worker == 0 ? *second_lock : first_lock).lock();
    barrier.wait(3);
  });
}

void never_ends() {
  edgedsm::run(2, [](int worker) {
    if (worker == 1) first_lock.lock();
    barrier.wait(2);
    if (worker == 1) std::puts("asleep"), sleep(60);
    first_lock.lock();
  });
}

void unlock_of_anothers() {
  first_lock.lock();
  on_last_worker([] { first_lock.unlock(); });
}

void double_free() {
  void* block = edsm_malloc(10000);
  edsm_free(block);
  on_last_worker([block] { edsm_free(block); });
}

void touch_two_gib() {
  on_last_worker([] {
    constexpr std::size_t bytes = std::size_t{2} << 30;
    std::memset(edsm_alloc(bytes, "too much", EDSM_FIRST_TOUCH), 1, bytes);
    sleep(60);
  });
}

void exit_in_a_worker() {
  std::atexit([] { std::printf("exit handler on node %d sees %d\n", edsm_node(), shared_value); });
  edgedsm::run(edsm_slots(), [](int worker) {
    if (worker != edsm_slots() - 1) return barrier.wait(edsm_slots());
    shared_value = 9;
    std::printf("unfinished line ");
    std::exit(42);
  });
}

void exit_in_every_worker() {
  edgedsm::run(edsm_slots(), [](int) { std::exit(3); });
}

/// Runs before the runtime starts.
void occupy_the_heap(int argc, char** argv, char** /*environment*/) {
  if (argc != 2 || std::string_view(argv[1]) != "occupied") return;
  if (mmap(reinterpret_cast<void*>(0x2000'0010'0000), 4096, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED) {
    _exit(99);
  }
}
[[gnu::section(".preinit_array"), gnu::used]] const auto preinit = occupy_the_heap;

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"nothing", [] {}},
                   {"null", null_dereference},
                   {"unmapped-code", call_unmapped_code},
                   {"damaged-stack", crash_on_a_damaged_stack},
                   {"null-with-handler", null_with_handler},
                   {"own-handlers", own_handlers},
                   {"stack-overflow", stack_overflow},
                   {"abort", [] { on_last_worker([] { std::abort(); }); }},
                   {"lock-cycle", lock_cycle},
                   {"never-ends", never_ends},
                   {"lock-twice", [] { first_lock.lock(), first_lock.lock(); }},
                   {"unlock-of-anothers", unlock_of_anothers},
                   {"double-free", double_free},
                   {"free-of-private", [] { edsm_free(&recovery); }},
                   {"touch-two-gib", touch_two_gib},
                   {"join-nobody", [] { edsm_join(5); }},
                   {"too-many-workers", [] { edgedsm::run(1025, [](int) {}); }},
                   {"exit-in-a-worker", exit_in_a_worker},
                   {"exit-in-every-worker", exit_in_every_worker}});
}
