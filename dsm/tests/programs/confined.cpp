// Programs for hosts with unusual limits, or hosts that differ from each other.
#include <alloca.h>
#include <sys/resource.h>

#include <array>
#include <cmath>
#include <cstring>

#include "cases.hpp"

namespace {

edgedsm::Barrier barrier;
FILE* stream;
int (*print)(FILE*, const char*, ...);

/// Touches the lowest byte first, as a Fortran routine with a large local array does.
[[gnu::noinline]] void use_stack(std::size_t mebibytes) {
  auto* locals = static_cast<volatile char*>(alloca(mebibytes << 20));
  for (std::size_t at = 0; at < mebibytes << 20; at += 4096) locals[at] = 1;
}

void use_stack_in_every_worker() {
  edgedsm::run(edsm_slots(), [](int) { use_stack(40); });
}

void use_library_pointers() {
  stream = stdout;
  print = std::fprintf;
  on_last_worker([] { print(stream, "printed by node %d\n", edsm_node()); });
}

/// The C library has several versions of each of these, for different processors.
std::array<const void*, 3> chosen_versions() {
  return {reinterpret_cast<const void*>(static_cast<double (*)(double)>(std::sin)),
          reinterpret_cast<const void*>(std::memcpy), reinterpret_cast<const void*>(std::strlen)};
}

void compare_chosen_versions() {
  static std::array<const void*, 3> of_main;
  of_main = chosen_versions();
  on_last_worker([] { std::printf("%s\n", chosen_versions() == of_main ? "same" : "other"); });
}

void show_surroundings() {
  rlimit stack{};
  getrlimit(RLIMIT_STACK, &stack);
  std::printf("stack %ld\n", static_cast<long>(stack.rlim_cur));
  for (const char* name : {"LD_AUDIT", "GLIBC_TUNABLES"}) {
    if (const char* value = std::getenv(name)) std::printf("%s=%s\n", name, value);
  }
}

/// Each worker also takes private memory, which the runtime must have left room for.
void share_a_block() {
  constexpr std::size_t bytes = std::size_t{100} << 20;
  auto* block = static_cast<char*>(edsm_malloc(bytes));
  edgedsm::run(edsm_slots(), [block](int worker) {
    void* volatile own = std::malloc(bytes);
    expect(own != nullptr ? 1 : 0, 1, "whether there is private memory");
    block[bytes - 1 - worker] = 1;
    barrier.wait(edsm_slots());
    std::free(own);
  });
  expect(block[bytes - edsm_slots()], 1, "the last worker's byte");
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"large-locals", use_stack_in_every_worker},
                   {"overflow-in-main", [] { use_stack(20); }},
                   {"overflow-in-a-worker", [] { on_last_worker([] { use_stack(20); }); }},
                   {"library-pointers", use_library_pointers},
                   {"chosen-versions", compare_chosen_versions},
                   {"surroundings", show_surroundings},
                   {"block", share_a_block}});
}
