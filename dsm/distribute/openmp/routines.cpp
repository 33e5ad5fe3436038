// The omp_* routines that ask about the team, or read and set control variables.
#include <ctime>

#include "openmp/devices.hpp"
#include "openmp/fortran.hpp"
#include "openmp/member.hpp"

namespace edgedsm::openmp {
namespace {

double seconds(const timespec& time) { return time.tv_sec + 1e-9 * time.tv_nsec; }

/// What is `active` in the active team, and `alone` in the others; -1 if there is no such level.
int at_level(int level, std::uint16_t Nesting::* active, int alone) {
  const Nesting& nesting = member().nesting;
  if (level < 0 || level > nesting.level) return -1;
  return level != 0 && level == nesting.active_level ? nesting.*active : alone;
}

/// A message of `SIZE_MAX` bytes ends with a zero.
std::string_view directive_text(const char* message, std::size_t bytes) {
  if (message == nullptr) return "no message";
  return bytes == SIZE_MAX ? std::string_view(message) : std::string_view(message, bytes);
}

}  // namespace

extern "C" {

int omp_get_thread_num() { return current_member != nullptr ? current_member->number : 0; }
int omp_get_num_threads() { return current_member != nullptr ? current_member->size : 1; }
int omp_get_num_procs() { return edsm_slots(); }
int omp_get_level() { return member().nesting.level; }
int omp_get_active_level() { return member().nesting.active_level != 0 ? 1 : 0; }
int omp_in_parallel() { return omp_get_active_level(); }
int omp_in_final() { return member().task->job.is_final ? 1 : 0; }
int omp_in_explicit_task() { return member().task->job.depth != 0 ? 1 : 0; }
int omp_get_ancestor_thread_num(int level) { return at_level(level, &Nesting::active_number, 0); }
int omp_get_team_size(int level) { return at_level(level, &Nesting::active_size, 1); }

void omp_set_num_threads(int threads) { icvs().threads = std::max(threads, 1); }
int omp_get_max_threads() { return icvs().threads; }
int omp_get_thread_limit() { return icvs().thread_limit; }
void omp_set_dynamic(int dynamic) { icvs().dynamic = dynamic != 0; }
int omp_get_dynamic() { return icvs().dynamic ? 1 : 0; }
int omp_get_cancellation() { return member().may_cancel ? 1 : 0; }
int omp_get_max_task_priority() { return environment().max_task_priority; }

int omp_get_supported_active_levels() { return most_active_levels; }
int omp_get_max_active_levels() { return icvs().max_active_levels; }
void omp_set_max_active_levels(int levels) {
  if (levels >= 0) icvs().max_active_levels = std::min(levels, most_active_levels);
}
void omp_set_nested(int nested) {
  omp_set_max_active_levels(nested != 0 ? most_active_levels
                                        : std::min(omp_get_max_active_levels(), 1));
}
int omp_get_nested() { return omp_get_max_active_levels() > 1 ? 1 : 0; }

void omp_set_schedule(unsigned kind, int chunk) {
  const unsigned plain = kind & ~monotonic_bit;
  if (plain < 1 || plain > 4) fail_with("omp_set_schedule: there is no schedule {}", plain);
  Icvs& own = icvs();
  own.schedule = static_cast<Schedule>(plain);
  own.monotonic = plain != kind;
  own.chunk = std::max(chunk, own.schedule == Schedule::fixed ? 0 : 1);
}
void omp_get_schedule(unsigned* kind, int* chunk) {
  *kind = static_cast<unsigned>(icvs().schedule) | (icvs().monotonic ? monotonic_bit : 0);
  *chunk = icvs().chunk;
}

// `edgedsm run` places the threads, so the list of places is empty.
int omp_get_proc_bind() {
  const PerLevel& binding = environment().binding;
  return binding.values[std::max(std::min(omp_get_level(), binding.count - 1), 0)];
}
int omp_get_num_places() { return 0; }
int omp_get_place_num() { return -1; }
int omp_get_place_num_procs(int /*place*/) { return 0; }
void omp_get_place_proc_ids(int /*place*/, int* /*ids*/) {}
int omp_get_partition_num_places() { return 0; }
void omp_get_partition_place_nums(int* /*places*/) {}

double omp_get_wtime() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return seconds(now);
}
double omp_get_wtick() {
  timespec tick{};
  clock_getres(CLOCK_MONOTONIC, &tick);
  return seconds(tick);
}

void omp_display_env(int /*verbose*/) { display(environment()); }

// Idle threads sleep, and hold nothing that a pause would have to give up.
int omp_pause_resource_all(int /*kind*/) { return omp_get_level() == 0 ? 0 : -1; }
int omp_pause_resource(int kind, int device) {
  return is_host(device) ? omp_pause_resource_all(kind) : -1;
}

EDGEDSM_FORTRAN_QUERY(omp_get_thread_num)
EDGEDSM_FORTRAN_QUERY(omp_get_num_threads)
EDGEDSM_FORTRAN_QUERY(omp_get_num_procs)
EDGEDSM_FORTRAN_QUERY(omp_get_level)
EDGEDSM_FORTRAN_QUERY(omp_get_active_level)
EDGEDSM_FORTRAN_QUERY(omp_in_parallel)
EDGEDSM_FORTRAN_QUERY(omp_in_final)
EDGEDSM_FORTRAN_QUERY(omp_in_explicit_task)
EDGEDSM_FORTRAN_QUERY(omp_get_max_threads)
EDGEDSM_FORTRAN_QUERY(omp_get_thread_limit)
EDGEDSM_FORTRAN_QUERY(omp_get_dynamic)
EDGEDSM_FORTRAN_QUERY(omp_get_cancellation)
EDGEDSM_FORTRAN_QUERY(omp_get_max_task_priority)
EDGEDSM_FORTRAN_QUERY(omp_get_supported_active_levels)
EDGEDSM_FORTRAN_QUERY(omp_get_max_active_levels)
EDGEDSM_FORTRAN_QUERY(omp_get_nested)
EDGEDSM_FORTRAN_QUERY(omp_get_proc_bind)
EDGEDSM_FORTRAN_QUERY(omp_get_num_places)
EDGEDSM_FORTRAN_QUERY(omp_get_place_num)
EDGEDSM_FORTRAN_QUERY(omp_get_partition_num_places)
EDGEDSM_FORTRAN_QUERY(omp_get_wtime)
EDGEDSM_FORTRAN_QUERY(omp_get_wtick)
EDGEDSM_FORTRAN_UNARY(omp_get_ancestor_thread_num)
EDGEDSM_FORTRAN_UNARY(omp_get_team_size)
EDGEDSM_FORTRAN_UNARY(omp_set_num_threads)
EDGEDSM_FORTRAN_UNARY(omp_set_dynamic)
EDGEDSM_FORTRAN_UNARY(omp_set_max_active_levels)
EDGEDSM_FORTRAN_UNARY(omp_set_nested)
EDGEDSM_FORTRAN_UNARY(omp_get_place_num_procs)
EDGEDSM_FORTRAN_UNARY(omp_display_env)

void omp_set_schedule_(const unsigned* kind, const int* chunk) { omp_set_schedule(*kind, *chunk); }
void omp_set_schedule_8_(const unsigned* kind, const std::int64_t* chunk) {
  omp_set_schedule(*kind, narrow(*chunk));
}
// gfortran's module has no name for the modifier.
void omp_get_schedule_(unsigned* kind, int* chunk) {
  omp_get_schedule(kind, chunk);
  *kind &= ~monotonic_bit;
}
void omp_get_schedule_8_(unsigned* kind, std::int64_t* chunk) {
  int narrow_chunk = 0;
  omp_get_schedule_(kind, &narrow_chunk);
  *chunk = narrow_chunk;
}
void omp_get_place_proc_ids_(const int* /*place*/, int* /*ids*/) {}
void omp_get_place_proc_ids_8_(const std::int64_t* /*place*/, std::int64_t* /*ids*/) {}
void omp_get_partition_place_nums_(int* /*places*/) {}
void omp_get_partition_place_nums_8_(std::int64_t* /*places*/) {}
int omp_pause_resource_all_(const int* kind) { return omp_pause_resource_all(*kind); }
int omp_pause_resource_(const int* kind, const int* device) {
  return omp_pause_resource(*kind, *device);
}

// The `error` directive.
void GOMP_warning(const char* message, std::size_t bytes) {
  say("error directive: {}", directive_text(message, bytes));
}
void GOMP_error(const char* message, std::size_t bytes) {
  fail_with("fatal error directive: {}", directive_text(message, bytes));
}

}  // extern "C"

}  // namespace edgedsm::openmp
