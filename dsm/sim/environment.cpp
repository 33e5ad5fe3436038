#include "sim/environment.hpp"

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"

namespace edgedsm {

void fail(std::string_view cause) {
  const simulated::CurrentSeed& current = simulated::current_seed;
  fmt::print("{}\nFAILED seed {}: {}\nreplay it with: dsm-simulate {}1 {}\n",
             current.describe ? current.describe() : "", current.seed, cause,
             current.library.empty() ? "" : "--protocol " + current.library + " ", current.seed);
  std::fflush(stdout);
  _exit(1);
}

void vfail(fmt::string_view format, fmt::format_args arguments) {
  fail(fmt::vformat(format, arguments));
}

void park() { fail("a thread waits for a node that has closed"); }

// From the heap, where the sanitizers guard them. A mapping for each would take most of a seed.
Reservation::Reservation(std::size_t bytes)
    : bytes_(new (std::align_val_t{64}) std::byte[bytes](), bytes) {}
Reservation::~Reservation() { operator delete[](bytes_.data(), std::align_val_t{64}); }
void Reservation::expect_dense_use() {}
void Reservation::trim(std::span<std::byte> part) const {
  std::ranges::fill(bytes_.subspan(part.data() - bytes_.data(), part.size()), std::byte{});
}

// The heap may be what is broken, so this allocates nothing.
extern "C" void report_crash(int signal) {
  std::array<char, 128> line;
  const char* const end = fmt::format_to(line.data(), "FAILED seed {}: {}\n",
                                         simulated::current_seed.seed, sigdescr_np(signal));
  [[maybe_unused]] const auto written = write(STDOUT_FILENO, line.data(), end - line.data());
  _exit(1);
}

void simulated::set_up_process() {
  // Otherwise each seed's memory would go back to the kernel, and be faulted in again.
  mallopt(M_TRIM_THRESHOLD, 1 << 28);
  mallopt(M_MMAP_THRESHOLD, 1 << 24);
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    std::signal(crash, report_crash);
  }
}

}  // namespace edgedsm

// The sanitizers then end a seed by a signal too.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() {
  return "abort_on_error=1:detect_stack_use_after_return=0";
}
extern "C" const char* __ubsan_default_options() { return "abort_on_error=1:print_stacktrace=1"; }
// NOLINTEND(bugprone-reserved-identifier)
