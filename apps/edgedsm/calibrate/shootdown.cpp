#include "calibrate/shootdown.hpp"

#include <sched.h>
#include <sys/mman.h>

#include <atomic>
#include <thread>

#include "calibrate/rounds.hpp"
#include "driver/threads/sleep.hpp"
#include "link/system.hpp"

namespace edgedsm::command {
namespace {

/// Times the protection of a dirty page, in the rounds before which `is_ready` holds.
std::vector<multiedge::Time> time_protections(const auto& is_ready) {
  using multiedge::monotonic_now;
  // It is shared memory, as the DSM's is, and a mapping of its own, which the kernel need not
  // split.
  void* const page = ::mmap(nullptr, 1, PROT_NONE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  multiedge::checked(page == MAP_FAILED ? -1 : 0, "cannot map a page");
  std::vector<multiedge::Time> times;
  const multiedge::Time end = monotonic_now() + time_for_rounds;
  while (times.size() < most_rounds && monotonic_now() < end) {
    multiedge::checked(::mprotect(page, 1, PROT_READ | PROT_WRITE), "cannot open a page");
    *static_cast<volatile char*>(page) = 1;
    if (!is_ready()) continue;
    const multiedge::Time start = monotonic_now();
    ::mprotect(page, 1, PROT_READ);
    times.push_back(monotonic_now() - start);
  }
  ::munmap(page, 1);
  return times;
}

}  // namespace

multiedge::Cpus allowed_cpus() {
  cpu_set_t set{};
  multiedge::checked(::sched_getaffinity(0, sizeof set, &set), "cannot tell which cores to use");
  multiedge::Cpus cpus;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

std::optional<double> time_shootdown(const multiedge::Cpus& own, multiedge::Cpus allowed) {
  std::erase_if(allowed, [&](unsigned cpu) { return std::ranges::count(own, cpu) != 0; });
  if (allowed.empty()) return 0;
  const std::vector<multiedge::Time> alone = time_protections([] { return true; });

  std::atomic<std::uint64_t> turns = 0;
  const std::jthread neighbour([&](const std::stop_token& token) {
    multiedge::bind_this_thread(allowed);
    while (!token.stop_requested()) turns.fetch_add(1, std::memory_order_relaxed);
  });
  while (turns == 0) std::this_thread::yield();
  const std::vector<multiedge::Time> beside = time_protections([&] {
    const std::uint64_t before = turns;
    for (const auto end = multiedge::monotonic_now() + std::chrono::microseconds(2);
         multiedge::monotonic_now() < end;) {
    }
    return turns != before;
  });
  if (std::min(alone.size(), beside.size()) < least_rounds) return std::nullopt;
  return std::max(median(beside) - median(alone), 0.0);
}

}  // namespace edgedsm::command
