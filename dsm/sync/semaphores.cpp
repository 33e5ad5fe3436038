#include "sync/semaphores.hpp"

namespace edgedsm {

bool Semaphores::post(std::uintptr_t semaphore, std::uint64_t most) {
  locks_.lock(semaphore);
  const std::uint64_t posts = memory_.load(semaphore, 8);
  if (posts != most) memory_.store(semaphore, 8, posts + 1);
  locks_.unlock(semaphore);
  conditions_.signal(semaphore, false);
  return posts != most;
}

bool Semaphores::wait(std::uintptr_t semaphore, std::optional<Duration> time) {
  const Duration began = time ? waiter_.now() : Duration::zero();
  locks_.lock(semaphore);
  std::uint64_t posts = 0;
  while ((posts = memory_.load(semaphore, 8)) == 0) {
    const auto left = time ? std::optional(*time - (waiter_.now() - began)) : std::nullopt;
    if (left && *left <= Duration::zero()) break;
    conditions_.wait_for(semaphore, semaphore, left);
  }
  if (posts != 0) memory_.store(semaphore, 8, posts - 1);
  locks_.unlock(semaphore);
  return posts != 0;
}

std::uint64_t Semaphores::count(std::uintptr_t semaphore) {
  locks_.lock(semaphore);
  const std::uint64_t posts = memory_.load(semaphore, 8);
  locks_.unlock(semaphore);
  return posts;
}

}  // namespace edgedsm
