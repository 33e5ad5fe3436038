// C11's threads. The C library builds them on pthreads by inner calls, which no wrapper sees.
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>

namespace {

int outcome_of(int error) {
  switch (error) {
    case 0:
      return thrd_success;
    case EBUSY:
      return thrd_busy;
    case ETIMEDOUT:
      return thrd_timedout;
    case ENOMEM:
      return thrd_nomem;
    default:
      return thrd_error;
  }
}

static_assert(sizeof(mtx_t) == sizeof(pthread_mutex_t) && sizeof(cnd_t) == sizeof(pthread_cond_t));
pthread_mutex_t* posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

}  // namespace

extern "C" {

// The result comes back in the low half of the register in which a pthread's does.
int thrd_create(thrd_t* thread, thrd_start_t body, void* argument) {
  const auto posix_body = reinterpret_cast<void* (*)(void*)>(reinterpret_cast<void (*)()>(body));
  return outcome_of(pthread_create(thread, nullptr, posix_body, argument));
}
int thrd_join(thrd_t thread, int* result) {
  void* returned = nullptr;
  const int error = pthread_join(thread, &returned);
  if (error == 0 && result != nullptr)
    *result = static_cast<int>(reinterpret_cast<std::intptr_t>(returned));
  return outcome_of(error);
}
int thrd_detach(thrd_t thread) { return outcome_of(pthread_detach(thread)); }
thrd_t thrd_current() { return pthread_self(); }
void thrd_exit(int result) { pthread_exit(reinterpret_cast<void*>(std::intptr_t{result})); }
int thrd_sleep(const timespec* time, timespec* left) {
  const int error = clock_nanosleep(CLOCK_REALTIME, 0, time, left);
  return error == 0 ? 0 : error == EINTR ? -1 : -2;
}

int mtx_lock(mtx_t* mutex) { return outcome_of(pthread_mutex_lock(posix(mutex))); }
int mtx_trylock(mtx_t* mutex) { return outcome_of(pthread_mutex_trylock(posix(mutex))); }
int mtx_timedlock(mtx_t* mutex, const timespec* time) {
  return outcome_of(pthread_mutex_timedlock(posix(mutex), time));
}
int mtx_unlock(mtx_t* mutex) { return outcome_of(pthread_mutex_unlock(posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(posix(mutex)); }

int cnd_init(cnd_t* condition) { return outcome_of(pthread_cond_init(posix(condition), nullptr)); }
int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return outcome_of(pthread_cond_wait(posix(condition), posix(mutex)));
}
int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* time) {
  return outcome_of(pthread_cond_timedwait(posix(condition), posix(mutex), time));
}
int cnd_signal(cnd_t* condition) { return outcome_of(pthread_cond_signal(posix(condition))); }
int cnd_broadcast(cnd_t* condition) { return outcome_of(pthread_cond_broadcast(posix(condition))); }
void cnd_destroy(cnd_t* condition) { pthread_cond_destroy(posix(condition)); }

void call_once(once_flag* once, void (*initialiser)()) {
  pthread_once(reinterpret_cast<pthread_once_t*>(once), initialiser);
}

int tss_create(tss_t* key, tss_dtor_t destructor) {
  return outcome_of(pthread_key_create(key, destructor));
}
void tss_delete(tss_t key) { pthread_key_delete(key); }
void* tss_get(tss_t key) { return pthread_getspecific(key); }
int tss_set(tss_t key, void* value) { return outcome_of(pthread_setspecific(key, value)); }

}  // extern "C"
