// Parallel regions, barriers and locks.
#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <utility>

#include "detector.hpp"
#include "native.hpp"
#include "openmp.hpp"

// Not from <omp.h>, whose declarations of the locks differ between compilers.
extern "C" int omp_get_level();
extern "C" int omp_get_thread_num();

namespace edgedsm::native::openmp {
namespace {

constexpr unsigned channel_bits = 18;
/// The detector keeps a clock for each address, so this bounds its memory. Two channels that share
/// an address can hide a race, but cannot make one up.
constinit std::array<char, std::size_t{1} << channel_bits> channels{};
constinit std::atomic<Id> last_id{0};
constinit char unnamed_critical = 0;
constinit char atomic_fallback = 0;

const char* address_of(Channel channel, Id id, std::uint64_t detail) {
  constexpr std::uint64_t golden = 0x9e3779b97f4a7c15;
  const std::uint64_t key = (id << 4 | static_cast<std::uint64_t>(channel)) * golden;
  return &channels[((key ^ key >> 29) + detail) * golden >> (64 - channel_bits)];
}

using Body = void (*)(void*);

/// Lives on the stack of the thread that starts a team, for as long as the team does.
struct Region {
  Region(Body own_body, void* own_data) : body(own_body), data(own_data) {
    release(Channel::start, team);
  }
  ~Region() { acquire(Channel::team_end, team); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

  static void run(void* argument) {
    const Region& region = *static_cast<const Region*>(argument);
    acquire(Channel::start, region.team);
    if (omp_get_level() == 1 && omp_get_thread_num() != 0)
      detector::name_thread(omp_get_thread_num());
    const Place outer = std::exchange(here, {.team = region.team, .task = new_id()});
    region.body(region.data);
    release(Channel::team_end, region.team);
    here = outer;
  }

  /// First, since libgomp looks for a region's task reductions in the first word of its data.
  void* reductions = nullptr;
  Body body;
  void* data;
  Id team = new_id();
};

/// Lives while its thread is in one of the team's barriers.
struct InBarrier {
  InBarrier() { release(Channel::barrier, here.team, here.barriers); }
  ~InBarrier() { acquire(Channel::barrier, here.team, here.barriers++); }
  InBarrier(const InBarrier&) = delete;
  InBarrier& operator=(const InBarrier&) = delete;
};

}  // namespace

Id new_id() { return ++last_id; }
void release(Channel channel, Id id, std::uint64_t detail) {
  detector::release(address_of(channel, id, detail));
}
void acquire(Channel channel, Id id, std::uint64_t detail) {
  detector::acquire(address_of(channel, id, detail));
}

// Not RTLD_NEXT, which in older C libraries gives a symbol's oldest version.
void* find_in_libgomp(const char* name) {
  static constinit std::atomic<void*> library{nullptr};
  if (library == nullptr) library = dlopen("libgomp.so.1", RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail(fmt::format("--races needs GCC's libgomp, with {}", name));
  return function;
}

}  // namespace edgedsm::native::openmp

using namespace edgedsm::native;
using namespace edgedsm::native::openmp;

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EDGEDSM_PARALLEL_LOOP(name)                                                               \
  void name(Body body, void* data, unsigned threads, long start, long end, long step, long chunk, \
            unsigned flags) {                                                                     \
    Region region(body, data);                                                                    \
    EDGEDSM_LIBGOMP(name)(Region::run, &region, threads, start, end, step, chunk, flags);         \
  }
#define EDGEDSM_PARALLEL_RUNTIME_LOOP(name)                                           \
  void name(Body body, void* data, unsigned threads, long start, long end, long step, \
            unsigned flags) {                                                         \
    Region region(body, data);                                                        \
    EDGEDSM_LIBGOMP(name)(Region::run, &region, threads, start, end, step, flags);    \
  }
#define EDGEDSM_BARRIER(Result, name) \
  Result name() {                     \
    const InBarrier inside;           \
    return EDGEDSM_LIBGOMP(name)();   \
  }
#define EDGEDSM_SECTION(name, object) \
  void name##_start() {               \
    EDGEDSM_LIBGOMP(name##_start)();  \
    detector::acquire(object);        \
  }                                   \
  void name##_end() {                 \
    detector::release(object);        \
    EDGEDSM_LIBGOMP(name##_end)();    \
  }
#define EDGEDSM_LOCK(set, unset, test)             \
  void set(void* lock) {                           \
    EDGEDSM_LIBGOMP(set)(lock);                    \
    detector::acquire(lock);                       \
  }                                                \
  void unset(void* lock) {                         \
    detector::release(lock);                       \
    EDGEDSM_LIBGOMP(unset)(lock);                  \
  }                                                \
  int test(void* lock) {                           \
    const int taken = EDGEDSM_LIBGOMP(test)(lock); \
    if (taken != 0) detector::acquire(lock);       \
    return taken;                                  \
  }
// A wait has an argument for each loop of the nest. These many are passed on, used or not.
#define EDGEDSM_DOACROSS(name)                                                       \
  void name##_post(void* counts) {                                                   \
    release(Channel::ordered, here.team);                                            \
    EDGEDSM_LIBGOMP(name##_post)(counts);                                            \
  }                                                                                  \
  void name##_wait(long a, long b, long c, long d, long e, long f, long g, long h) { \
    const auto wait = reinterpret_cast<void (*)(long, ...)>(                         \
        reinterpret_cast<void (*)()>(EDGEDSM_LIBGOMP(name##_wait)));                 \
    wait(a, b, c, d, e, f, g, h);                                                    \
    acquire(Channel::ordered, here.team);                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

void GOMP_parallel(Body body, void* data, unsigned threads, unsigned flags) {
  Region region(body, data);
  EDGEDSM_LIBGOMP(GOMP_parallel)(Region::run, &region, threads, flags);
}

unsigned GOMP_parallel_reductions(Body body, void* data, unsigned threads, unsigned flags) {
  Region region(body, data);
  region.reductions = *static_cast<void**>(data);
  return EDGEDSM_LIBGOMP(GOMP_parallel_reductions)(Region::run, &region, threads, flags);
}

void GOMP_parallel_sections(Body body, void* data, unsigned threads, unsigned count,
                            unsigned flags) {
  Region region(body, data);
  EDGEDSM_LIBGOMP(GOMP_parallel_sections)(Region::run, &region, threads, count, flags);
}

EDGEDSM_PARALLEL_LOOP(GOMP_parallel_loop_static)
EDGEDSM_PARALLEL_LOOP(GOMP_parallel_loop_dynamic)
EDGEDSM_PARALLEL_LOOP(GOMP_parallel_loop_guided)
EDGEDSM_PARALLEL_LOOP(GOMP_parallel_loop_nonmonotonic_dynamic)
EDGEDSM_PARALLEL_LOOP(GOMP_parallel_loop_nonmonotonic_guided)
EDGEDSM_PARALLEL_RUNTIME_LOOP(GOMP_parallel_loop_runtime)
EDGEDSM_PARALLEL_RUNTIME_LOOP(GOMP_parallel_loop_nonmonotonic_runtime)
EDGEDSM_PARALLEL_RUNTIME_LOOP(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

EDGEDSM_BARRIER(void, GOMP_barrier)
EDGEDSM_BARRIER(void, GOMP_loop_end)
EDGEDSM_BARRIER(void, GOMP_sections_end)
EDGEDSM_BARRIER(bool, GOMP_barrier_cancel)
EDGEDSM_BARRIER(bool, GOMP_loop_end_cancel)
EDGEDSM_BARRIER(bool, GOMP_sections_end_cancel)

void GOMP_workshare_task_reduction_unregister(bool cancelled) {
  const InBarrier inside;
  EDGEDSM_LIBGOMP(GOMP_workshare_task_reduction_unregister)(cancelled);
}

void* GOMP_single_copy_start() {
  void* data = EDGEDSM_LIBGOMP(GOMP_single_copy_start)();
  if (data != nullptr) acquire(Channel::copy, here.team);
  return data;
}

void GOMP_single_copy_end(void* data) {
  release(Channel::copy, here.team);
  EDGEDSM_LIBGOMP(GOMP_single_copy_end)(data);
}

EDGEDSM_SECTION(GOMP_critical, &unnamed_critical)
EDGEDSM_SECTION(GOMP_atomic, &atomic_fallback)
EDGEDSM_SECTION(GOMP_ordered, address_of(Channel::ordered, here.team, 0))
EDGEDSM_DOACROSS(GOMP_doacross)
EDGEDSM_DOACROSS(GOMP_doacross_ull)

void GOMP_critical_name_start(void** name) {
  EDGEDSM_LIBGOMP(GOMP_critical_name_start)(name);
  detector::acquire(static_cast<void*>(name));
}

void GOMP_critical_name_end(void** name) {
  detector::release(static_cast<void*>(name));
  EDGEDSM_LIBGOMP(GOMP_critical_name_end)(name);
}

EDGEDSM_LOCK(omp_set_lock, omp_unset_lock, omp_test_lock)
EDGEDSM_LOCK(omp_set_nest_lock, omp_unset_nest_lock, omp_test_nest_lock)
// Fortran's.
EDGEDSM_LOCK(omp_set_lock_, omp_unset_lock_, omp_test_lock_)
EDGEDSM_LOCK(omp_set_nest_lock_, omp_unset_nest_lock_, omp_test_nest_lock_)

}  // extern "C"
