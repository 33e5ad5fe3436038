// A POSIX semaphore: unlike the standard library's, it may be rung from a signal handler.
#pragma once

#include <semaphore.h>

#include <cerrno>
#include <chrono>
#include <ctime>

namespace edgedsm {

class Bell {
 public:
  Bell() { sem_init(&semaphore_, 0, 0); }
  ~Bell() { sem_destroy(&semaphore_); }
  Bell(const Bell&) = delete;
  Bell& operator=(const Bell&) = delete;

  void ring() { sem_post(&semaphore_); }
  void wait() {
    while (sem_wait(&semaphore_) != 0) {
    }
  }
  /// False if the time ran out.
  bool wait_for(std::chrono::nanoseconds time) {
    const auto end = (std::chrono::steady_clock::now().time_since_epoch() + time).count();
    const timespec deadline{end / 1'000'000'000, end % 1'000'000'000};
    while (sem_clockwait(&semaphore_, CLOCK_MONOTONIC, &deadline) != 0) {
      if (errno == ETIMEDOUT) return false;
    }
    return true;
  }

 private:
  sem_t semaphore_;
};

}  // namespace edgedsm
