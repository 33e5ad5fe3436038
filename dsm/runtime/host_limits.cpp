#include "runtime/host_limits.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <stdexcept>

#include "heap/allocator.hpp"
#include "linux/start/thread_stacks.hpp"

namespace edgedsm {
namespace {

constexpr std::size_t mib = 1 << 20;
constexpr std::size_t no_limit = RLIM_INFINITY;

struct HostLimit {
  std::string_view name;
  std::size_t bytes;

  std::string describe() const { return fmt::format("{} of {} MiB", name, bytes / mib); }
};

/// The number after `key`, or with no key the first word of the file. Zero if there is none.
std::size_t figure_in(const char* path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::size_t number = 0;
  file >> number;
  return number;
}

std::size_t soft_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// A kernel that does not overcommit counts a reservation as used.
std::size_t commit_share(const multiedge::Job& job) {
  if (figure_in("/proc/sys/vm/overcommit_memory") != 2) return no_limit;
  const std::size_t most_kib = figure_in("/proc/meminfo", "CommitLimit:");
  const std::size_t used_kib = figure_in("/proc/meminfo", "Committed_AS:");
  return (most_kib - std::min(most_kib, used_kib)) * 1024 / job.nodes_on_host();
}

HostLimit address_limit(const multiedge::Job& job) {
  return std::ranges::min(
      {HostLimit{"`ulimit -v`", soft_limit(RLIMIT_AS)},
       HostLimit{"`ulimit -d`", soft_limit(RLIMIT_DATA)},
       HostLimit{"the share under `vm.overcommit_memory=2`", commit_share(job)}},
      {}, &HostLimit::bytes);
}

/// How large the memory file may be under `limit`.
std::size_t file_bytes_under(std::size_t limit, const multiedge::Job& job, std::size_t threads) {
  // With the transport's threads and the supervisor.
  const std::size_t all_threads = threads + 3;
  const std::size_t stacks = all_threads * size_thread_stacks(limit, all_threads);
  if (limit == no_limit) return no_limit;

  // `malloc` would reserve this much for each thread.
  constexpr std::size_t arena_bytes = 64 * mib;
  mallopt(M_ARENA_MAX,
          static_cast<int>(std::clamp<std::size_t>(limit / 16 / arena_bytes, 1, 1024)));
  // The transport's rings and queues, and the tables whose size is fixed.
  constexpr std::size_t fixed_bytes = 192 * mib;
  // A quarter is for the program's private memory, and a sixteenth for `objects_that_fit`.
  const std::size_t taken = figure_in("/proc/self/status", "VmSize:") * 1024 + stacks +
                            fixed_bytes + limit / 4 + limit / 16;
  // The file is mapped twice, and has as much again for twins, and a little for tables. The sharing
  // profile keeps twins of its own.
  const std::size_t eighths = job.wants(multiedge::Feed::sharing) ? 34 : 25;
  return (limit - std::min(limit, taken)) / eighths * 8;
}

/// The largest heap up to `settings.heap` that a file of that size holds; perhaps zero.
std::size_t heap_within(std::size_t file_bytes, const Settings& settings, std::size_t nodes,
                        std::size_t statics_bytes) {
  Tuning tuning = Tuning::of(settings, nodes);
  while (tuning.heap_bytes != 0 &&
         round_up(statics_bytes, page_table_bytes) + Allocator::address_bytes(tuning) >
             file_bytes) {
    tuning.heap_bytes = tuning.heap_bytes / 32 * 31 / mib * mib;
  }
  return tuning.heap_bytes;
}

}  // namespace

void fit_to_hosts(multiedge::Job& job, Settings& settings, std::size_t threads,
                  std::size_t statics_bytes) {
  if (getpagesize() != 4096) {
    throw std::runtime_error(
        fmt::format("this kernel's pages are of {} KiB, and the DSM needs one with pages of 4 KiB",
                    getpagesize() / 1024));
  }
  const HostLimit addresses = address_limit(job);
  const HostLimit file{"`ulimit -f`", soft_limit(RLIMIT_FSIZE)};
  const std::size_t mapped_bytes = file_bytes_under(addresses.bytes, job, threads);
  const std::string limit = (file.bytes < mapped_bytes ? file : addresses).describe();
  const std::size_t heap =
      heap_within(std::min(file.bytes, mapped_bytes), settings, job.nodes(), statics_bytes);
  if (heap == 0) {
    throw std::runtime_error(fmt::format(
        "{} is too little for the program, its threads' stacks and the DSM: raise it", limit));
  }
  if (heap < static_cast<std::size_t>(settings.heap) && settings.heap != Settings().heap) {
    throw std::runtime_error(
        fmt::format("{} is too little for a shared heap of {} MiB: raise it, or give --heap {}M",
                    limit, settings.heap / mib, heap * 15 / 16 / mib + 1));
  }

  std::vector<std::size_t> heaps;
  for (const std::string& offer : job.exchange(std::to_string(heap))) {
    heaps.push_back(std::stoull(offer));
  }
  const auto least = std::ranges::min_element(heaps);
  if (*least < static_cast<std::size_t>(settings.heap) &&
      node_id(least - heaps.begin()) == job.self()) {
    say("{} leaves room for a shared heap of {} MiB", limit, heap / mib);
  }
  settings.heap = static_cast<std::int64_t>(*least);
}

std::size_t objects_that_fit(const multiedge::Job& job, std::size_t wanted) {
  // In the tables of locks, of their queues, of barriers and of conditions together.
  constexpr std::size_t bytes_each = 160;
  constexpr std::size_t fewest = 1024;
  return std::clamp(std::bit_floor(address_limit(job).bytes / 16 / bytes_each), fewest, wanted);
}

}  // namespace edgedsm
