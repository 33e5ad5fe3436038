#include "sync/atomics.hpp"

#include <bit>

namespace edgedsm {
namespace {

struct Flush {
  static constexpr Kind kind = Kind::flush;
  Caller caller;
};

}  // namespace

Atomics::Atomics(Messenger& messenger, ProgramView& memory, Locks& locks, Conditions& conditions,
                 AtomicProtocol* protocol)
    : messenger_(messenger),
      memory_(memory),
      locks_(locks),
      conditions_(conditions),
      protocol_(protocol) {
  messenger.on_stamped<Flush>([this](NodeId, const Flush& flush) {
    messenger_.reply_stamped(flush.caller, traffic::lock);
  });
}

std::uintptr_t Atomics::lock_of(std::uintptr_t address) {
  // No object's address has the top bit, so these locks are the atomics' own.
  constexpr std::uintptr_t stripes = 65521;
  return std::uintptr_t{1} << 63 | address / 8 % stripes;
}

std::uint64_t Atomics::perform(std::uintptr_t address, const AtomicOperation& operation,
                               Ordering order) {
  const std::size_t bytes = operation.bytes;
  if (!std::has_single_bit(bytes) || bytes > 8 || address % bytes != 0) {
    fail_with("an atomic of {} bytes at {:#x}: it must be of 1, 2, 4 or 8, and aligned", bytes,
              address);
  }
  if (protocol_ != nullptr) {
    if (const auto place = memory_.locate(address))
      return protocol_->perform(*place, operation, order);
  }
  const std::uintptr_t lock = lock_of(address);
  locks_.lock(lock);
  const std::uint64_t old = memory_.load(address, bytes);
  if (const std::uint64_t value = operation.result(old); value != old)
    memory_.store(address, bytes, value);
  locks_.unlock(lock);
  return old;
}

void Atomics::fence(Ordering order) {
  if (protocol_ != nullptr) protocol_->fence(order);
}

void Atomics::flush() {
  const Booked waiting(messenger_.probe(), Activity::lock);
  messenger_.release();
  Call call;
  messenger_.send_stamped(node_id(0), Flush{messenger_.caller(call)}, traffic::lock);
  messenger_.wait(call);
  messenger_.protocol().acquire();
  // A loop of flushes on node 0 is waiting for a peer's.
  messenger_.fabric().glance();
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
