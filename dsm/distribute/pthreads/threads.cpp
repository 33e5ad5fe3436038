// Making, joining and naming threads. A `pthread_t` is the address of a record in shared memory.
#include <dlfcn.h>
#include <pthread.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "core/signal_routes.hpp"
#include "linux/next_symbol.hpp"
#include "pthreads/job_wide.hpp"
#include "pthreads/monitor.hpp"
#include "pthreads/thread_end.hpp"

namespace edgedsm::distribute {
namespace {

struct ThreadRecord {
  /// Null if the thread was not made here: `main`, or one of OpenMP's.
  void* (*body)(void*);
  void* argument;
  // The rest needs the monitor of `Threads`.
  /// It is detached, or being joined.
  bool claimed = true;
  bool detached = false;
  bool ended = false;
  int worker = 0;
  void* result = nullptr;
  std::array<char, 16> name{};
};

struct Threads {
  static constexpr const char* name = "pthreads";
  std::size_t running;
};

constinit thread_local ThreadRecord* own_record = nullptr;

ThreadRecord* record_of(pthread_t thread) { return reinterpret_cast<ThreadRecord*>(thread); }

void run_thread(void* given) {
  ThreadRecord& record = *static_cast<ThreadRecord*>(given);
  own_record = &record;
  record.worker = edsm_worker();  // its creator may not have stored that yet
  collect_destructors();
  void* const result = run_until_exit(record.body, record.argument);
  run_destructors();
  own_record = nullptr;
  Threads& threads = job_wide<Threads>();
  const Monitor monitor(&threads);
  record.result = result;
  record.ended = true;
  if (record.detached) edsm_free(&record);
  --threads.running;
  monitor.wake_all();
}

/// Every `std::thread` begins in one function of libstdc++'s, whose argument is an object of a
/// class that differs with the thread's code. Its first word points to that class's virtual table.
std::uintptr_t routine_of(void* (*body)(void*), void* argument) {
  Dl_info object{};
  const bool is_std_thread = dladdr(reinterpret_cast<void*>(body), &object) != 0 &&
                             std::strstr(object.dli_fname, "/libstdc++.so") != nullptr;
  return is_std_thread ? *static_cast<std::uintptr_t*>(argument)
                       : reinterpret_cast<std::uintptr_t>(body);
}

int create_thread(pthread_t* thread, const pthread_attr_t& attributes, void* (*body)(void*),
                  void* argument) {
  std::size_t stack_bytes = 0;
  int state = 0;
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  pthread_attr_getdetachstate(&attributes, &state);
  sigset_t asked;
  const std::optional<SignalSet> mask = pthread_attr_getsigmask_np(&attributes, &asked) == 0
                                            ? std::optional(set_of(asked))
                                            : std::nullopt;
  const bool detached = state == PTHREAD_CREATE_DETACHED;
  auto& record = make_shared_state<ThreadRecord>("a pthread", body, argument, detached, detached);
  *thread = key_of(&record);
  const std::uintptr_t routine = routine_of(body, argument);
  Threads& threads = job_wide<Threads>();
  const Monitor monitor(&threads);
  ++threads.running;
  record.worker = start_thread(run_thread, &record, stack_bytes, mask, routine);
  if (detached) detach_thread(record.worker);
  return 0;
}

/// Gives `refusal` if there is a deadline, and it comes.
int join_record(ThreadRecord& record, void** result, const std::optional<Deadline>& deadline,
                int refusal) {
  if (&record == own_record) return EDEADLK;
  if (deadline && !deadline->is_valid()) return EINVAL;
  {
    const Monitor monitor(&job_wide<Threads>());
    if (record.body == nullptr) fail("only a thread that pthread_create made can be joined");
    if (std::exchange(record.claimed, true)) return EINVAL;
    if (deadline && !monitor.wait_until([&] { return record.ended; }, *deadline)) {
      record.claimed = false;
      return refusal;
    }
  }
  join_thread(record.worker);
  if (result != nullptr) *result = record.result;
  edsm_free(&record);
  return 0;
}

}  // namespace

void outlast_other_threads() {
  run_destructors();
  const sigset_t all = sigset_of(asynchronous_signals);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);  // `main` is no longer one of the program's threads
  {
    Threads& threads = job_wide<Threads>();
    const Monitor monitor(&threads);
    monitor.wait_until([&] { return threads.running == 0; });
  }
  std::exit(0);
}

}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

extern "C" {

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(pthread_create)(thread, attributes, body, argument);
  if (attributes != nullptr) return create_thread(thread, *attributes, body, argument);
  pthread_attr_t defaults;
  pthread_attr_init(&defaults);
  const int error = create_thread(thread, defaults, body, argument);
  pthread_attr_destroy(&defaults);
  return error;
}

int pthread_join(pthread_t thread, void** result) {
  if (!is_shared(record_of(thread))) return EDGEDSM_NEXT(pthread_join)(thread, result);
  return join_record(*record_of(thread), result, std::nullopt, 0);
}
int pthread_tryjoin_np(pthread_t thread, void** result) noexcept {
  if (!is_shared(record_of(thread))) return EDGEDSM_NEXT(pthread_tryjoin_np)(thread, result);
  return join_record(*record_of(thread), result, Deadline::past(), EBUSY);
}
int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock, const timespec* time) {
  if (!is_shared(record_of(thread)))
    return EDGEDSM_NEXT(pthread_clockjoin_np)(thread, result, clock, time);
  return join_record(*record_of(thread), result, Deadline(clock, time), ETIMEDOUT);
}
int pthread_timedjoin_np(pthread_t thread, void** result, const timespec* time) {
  return pthread_clockjoin_np(thread, result, CLOCK_REALTIME, time);
}

int pthread_detach(pthread_t thread) noexcept {
  ThreadRecord* const record = record_of(thread);
  if (!is_shared(record)) return EDGEDSM_NEXT(pthread_detach)(thread);
  const Monitor monitor(&job_wide<Threads>());
  if (record->body == nullptr) return 0;
  if (std::exchange(record->claimed, true)) return EINVAL;
  record->detached = true;
  detach_thread(record->worker);
  if (record->ended) edsm_free(record);
  return 0;
}

pthread_t pthread_self() noexcept {
  if (!in_program()) return EDGEDSM_NEXT(pthread_self)();
  ThreadRecord*& record = of_interrupted_thread(own_record);
  if (record == nullptr) {
    record = &make_shared_state<ThreadRecord>("a pthread", nullptr, nullptr);
    record->worker = apparent_worker();
  }
  return key_of(record);
}

int pthread_kill(pthread_t thread, int signal) noexcept {
  if (!is_shared(record_of(thread))) return EDGEDSM_NEXT(pthread_kill)(thread, signal);
  return signal_thread(record_of(thread)->worker, signal);
}
int pthread_sigqueue(pthread_t thread, int signal, const sigval value) noexcept {
  if (!is_shared(record_of(thread))) return EDGEDSM_NEXT(pthread_sigqueue)(thread, signal, value);
  return signal_thread(record_of(thread)->worker, signal, value);
}

int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  ThreadRecord* const record = record_of(thread);
  if (!is_shared(record)) return EDGEDSM_NEXT(pthread_setname_np)(thread, name);
  const std::size_t bytes = std::strlen(name) + 1;
  if (bytes > record->name.size()) return ERANGE;
  const Monitor monitor(&job_wide<Threads>());
  std::memcpy(record->name.data(), name, bytes);
  return 0;
}
int pthread_getname_np(pthread_t thread, char* name, std::size_t room) noexcept {
  const ThreadRecord* const record = record_of(thread);
  if (!is_shared(record)) return EDGEDSM_NEXT(pthread_getname_np)(thread, name, room);
  if (room < record->name.size()) return ERANGE;
  const Monitor monitor(&job_wide<Threads>());
  std::memcpy(name, record->name.data(), record->name.size());
  return 0;
}

}  // extern "C"
