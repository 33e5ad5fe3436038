#include "sync/atomics.hpp"

#include <bit>

namespace edgedsm {

std::uint64_t Atomics::perform(std::uintptr_t address, const AtomicOperation& operation) {
  const std::size_t bytes = operation.bytes;
  if (!std::has_single_bit(bytes) || bytes > 8 || address % bytes != 0) {
    fail_with("an atomic of {} bytes at {:#x}: it must be of 1, 2, 4 or 8, and aligned", bytes,
              address);
  }
  if (protocol_ != nullptr) {
    if (const auto place = memory_.locate(address)) return protocol_->perform(*place, operation);
  }
  // No object's address has the top bit, so these locks are the atomics' own.
  constexpr std::uintptr_t stripes = 65521;
  const std::uintptr_t lock = std::uintptr_t{1} << 63 | address / 8 % stripes;
  locks_.lock(lock);
  const std::uint64_t old = memory_.load(address, bytes);
  if (const std::uint64_t value = operation.result(old); value != old)
    memory_.store(address, bytes, value);
  locks_.unlock(lock);
  return old;
}

void Atomics::post(std::uintptr_t semaphore) {
  locks_.lock(semaphore);
  memory_.store(semaphore, 8, memory_.load(semaphore, 8) + 1);
  locks_.unlock(semaphore);
  conditions_.signal(semaphore, false);
}

void Atomics::wait(std::uintptr_t semaphore) {
  locks_.lock(semaphore);
  while (memory_.load(semaphore, 8) == 0) conditions_.wait(semaphore, semaphore);
  memory_.store(semaphore, 8, memory_.load(semaphore, 8) - 1);
  locks_.unlock(semaphore);
}

}  // namespace edgedsm
