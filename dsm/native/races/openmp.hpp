// Tells the race detector of OpenMP's synchronisation, which libgomp does with futexes that it
// cannot see. This library precedes libgomp, defines its entry points, and passes each call on.
#pragma once

#include <atomic>
#include <cstdint>

namespace edgedsm::native::openmp {

/// Names a team, a task or a task group. Zero stands for the program outside all of them.
using Id = std::uint64_t;
Id new_id();

/// The ways in which threads are ordered. With an `Id` and a detail, each names one channel.
enum class Channel : std::uint8_t {
  start,
  team_end,
  barrier,
  ordered,
  copy,
  children,
  group,
  readers,
  writers,
};
void release(Channel channel, Id id, std::uint64_t detail = 0);
void acquire(Channel channel, Id id, std::uint64_t detail = 0);

/// Where the calling thread is. A task takes a copy to the thread that runs it.
struct Place {
  Id team;
  /// How many of the team's barriers have ended.
  std::uint64_t barriers;
  Id task;
  Id group;
};
inline constinit thread_local Place here{};

void* find_in_libgomp(const char* name);

}  // namespace edgedsm::native::openmp

/// libgomp's own version of the function. It has no guarded static, which would order its callers.
#define EDGEDSM_LIBGOMP(function)                                                      \
  ([] {                                                                                \
    static constinit std::atomic<void*> found{nullptr};                                \
    if (found == nullptr) found = edgedsm::native::openmp::find_in_libgomp(#function); \
    return reinterpret_cast<decltype(&(function))>(found.load());                      \
  }())
