// `target` and `teams`. The host is the only device, so nothing is mapped, and the teams of a
// league run one after another, each with the whole job to itself.
#include <cstring>

#include "openmp/board.hpp"
#include "openmp/devices.hpp"
#include "openmp/fortran.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

/// `device` is as GCC passes it: -1 for the default, and -2 if an `if` clause asks for the host.
void check_offload(int device) {
  if (environment().must_offload && device != -2 && !is_host(device == -1 ? icvs().device : device))
    fail("OMP_TARGET_OFFLOAD is `mandatory`, and a distributed program has no device but the host");
}

/// A region as a task. Its variables are a list of addresses, followed by the copies that the
/// `firstprivate` ones point to.
struct TargetRegion {
  void (*body)(void*);
  int thread_limit;
  std::size_t count;
  void** addresses;
  const std::size_t* sizes;
  /// The low byte says how a variable is mapped, and the high one is the logarithm of its
  /// alignment.
  const unsigned short* kinds;

  bool is_copied(std::size_t at) const {
    constexpr int firstprivate = 12;
    return (kinds[at] & 0xFF) == firstprivate && addresses[at] != nullptr;
  }
  std::size_t alignment(std::size_t at) const { return std::size_t{1} << (kinds[at] >> 8); }

  std::size_t task_bytes() const {
    std::size_t bytes = sizeof(TargetRegion) + count * sizeof(void*);
    for (std::size_t at = 0; at < count; ++at)
      bytes += is_copied(at) ? sizes[at] + alignment(at) : 0;
    return bytes;
  }

  static void copy(void* to, void* from) {
    const auto& source = *static_cast<const TargetRegion*>(from);
    auto* const region = new (to) TargetRegion(source);
    region->addresses = reinterpret_cast<void**>(region + 1);
    std::uintptr_t room = address_of(region + 1) + source.count * sizeof(void*);
    for (std::size_t at = 0; at < source.count; ++at) {
      void*& address = region->addresses[at] = source.addresses[at];
      if (!source.is_copied(at)) continue;
      room = (room + source.alignment(at) - 1) & -source.alignment(at);
      address = std::memcpy(reinterpret_cast<void*>(room), address, source.sizes[at]);
      room += source.sizes[at];
    }
  }

  static void run(void* data) {
    const auto& region = *static_cast<const TargetRegion*>(data);
    Icvs initial = environment().icvs;
    if (region.thread_limit > 0) initial.thread_limit = region.thread_limit;
    const Alone initial_thread({}, initial);
    region.body(static_cast<void*>(region.addresses));
  }
};

/// The list ends with a zero. Each word names a device and an argument, and holds the value unless
/// it says that the next word does.
int thread_limit_among(const std::intptr_t* arguments) {
  constexpr std::intptr_t value_follows = 1 << 7;
  constexpr std::intptr_t thread_limit_on_any_device = 2 << 8;
  while (arguments != nullptr && *arguments != 0) {
    const std::intptr_t word = *arguments++;
    const std::intptr_t value = (word & value_follows) != 0 ? *arguments++ : word >> 16;
    if ((word & 0xFFFF & ~value_follows) == thread_limit_on_any_device) return narrow(value);
  }
  return 0;
}

bool is_nowait(unsigned flags) { return (flags & 1) != 0; }

/// A construct that would move data has only its place among the tasks left.
void order_transfer(int device, unsigned flags, void** depend) {
  check_offload(device);
  if (depend == nullptr) return;
  spawn(member(),
        {.body = [](void*) {}, .may_defer = is_nowait(flags), .dependences = Dependences(depend)});
}

int device_setting(int Board::* set, int Environment::* initial) {
  const auto value = static_cast<int>(edsm_atomic_load(&(board().*set), sizeof(int)));
  return value != 0 ? value : environment().*initial;
}
int default_teams() { return device_setting(&Board::teams, &Environment::teams); }
int default_teams_thread_limit() {
  return device_setting(&Board::teams_thread_limit, &Environment::teams_thread_limit);
}

/// Zero stands for a clause that is absent.
void begin_league(Nesting& nesting, Icvs& own, unsigned teams, unsigned thread_limit) {
  nesting.league_number = 0;
  nesting.league_size = teams != 0 ? narrow(teams) : std::max(default_teams(), 1);
  const int limit = thread_limit != 0 ? narrow(thread_limit) : default_teams_thread_limit();
  if (limit != 0) own.thread_limit = limit;
}

}  // namespace

extern "C" {

void GOMP_target_ext(int device, void (*body)(void*), std::size_t count, void** addresses,
                     const std::size_t* sizes, const unsigned short* kinds, unsigned flags,
                     void** depend, const std::intptr_t* arguments) {
  check_offload(device);
  TargetRegion region{body, thread_limit_among(arguments), count, addresses, sizes, kinds};
  spawn(member(), {.body = TargetRegion::run,
                   .data = &region,
                   .copy = TargetRegion::copy,
                   .bytes = region.task_bytes(),
                   .alignment = alignof(TargetRegion),
                   .may_defer = is_nowait(flags),
                   .dependences = Dependences(depend)});
}

void GOMP_target_data_ext(int device, std::size_t, void**, std::size_t*, unsigned short*) {
  check_offload(device);
}
void GOMP_target_end_data() {}
void GOMP_target_update_ext(int device, std::size_t, void**, std::size_t*, unsigned short*,
                            unsigned flags, void** depend) {
  order_transfer(device, flags, depend);
}
void GOMP_target_enter_exit_data(int device, std::size_t, void**, std::size_t*, unsigned short*,
                                 unsigned flags, void** depend) {
  order_transfer(device, flags, depend);
}

// A compiler that can offload registers its devices' code, which never runs here.
void GOMP_offload_register_ver(unsigned, const void*, int, const void*) {}
void GOMP_offload_unregister_ver(unsigned, const void*, int, const void*) {}

/// A function has the same address in a target region as outside it.
void* GOMP_target_map_indirect_ptr(void* function) { return function; }

void GOMP_teams_reg(void (*body)(void*), void* data, unsigned teams, unsigned thread_limit,
                    unsigned /*flags*/) {
  Nesting nesting = member().nesting;
  Icvs own = icvs();
  begin_league(nesting, own, teams, thread_limit);
  for (; nesting.league_number < nesting.league_size; ++nesting.league_number) {
    const Alone initial_thread(nesting, own);
    body(data);
  }
}

/// In a target region, GCC's code runs a team's part for as long as this says so.
bool GOMP_teams4(unsigned least_teams, unsigned /*most_teams*/, unsigned thread_limit, bool first) {
  Nesting& nesting = member().nesting;
  if (!first) return ++nesting.league_number < nesting.league_size;
  begin_league(nesting, icvs(), least_teams, thread_limit);
  return true;
}

int omp_get_num_teams() { return member().nesting.league_size; }
int omp_get_team_num() { return member().nesting.league_number; }
int omp_get_max_teams() { return default_teams(); }
int omp_get_teams_thread_limit() { return default_teams_thread_limit(); }
void omp_set_num_teams(int teams) {
  if (teams > 0) edsm_atomic_exchange(&board().teams, sizeof(int), teams);
}
void omp_set_teams_thread_limit(int limit) {
  if (limit > 0) edsm_atomic_exchange(&board().teams_thread_limit, sizeof(int), limit);
}

EDGEDSM_FORTRAN_QUERY(omp_get_num_teams)
EDGEDSM_FORTRAN_QUERY(omp_get_team_num)
EDGEDSM_FORTRAN_QUERY(omp_get_max_teams)
EDGEDSM_FORTRAN_QUERY(omp_get_teams_thread_limit)
EDGEDSM_FORTRAN_UNARY(omp_set_num_teams)
EDGEDSM_FORTRAN_UNARY(omp_set_teams_thread_limit)

}  // extern "C"

}  // namespace edgedsm::openmp
