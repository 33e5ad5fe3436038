#include "sim/host.hpp"

#include <algorithm>

namespace edgedsm::simulated {

Host::Host(const Scenario& scenario, multiedge::Simulation& simulation, Fibers& fibers, NodeId self)
    : fibers_(fibers),
      network_(simulation.network()),
      services_(simulation.host(index(self)).services),
      node_(simulation.node(index(self))),
      pump_(simulation.host(index(self)).pump),
      self_(self),
      sends_at_once_(scenario.sends_at_once) {
  services_.allows_overshoot = true;
  services_.failed = [](NodeId peer, multiedge::Status status) {
    fail_with("an operation on node {} failed: {}", index(peer), multiedge::describe(status));
  };
  for (std::size_t number = 0; number < scenario.service_fibers; ++number) {
    service_.push_back({&fibers.spawn(self, [this, number] { serve(number); }), false});
  }
}

void Host::add_region(multiedge::RegionId id, Bytes memory, ReadHook before_read,
                      ReadHook after_read) {
  services_.regions.add(id, memory, {});
  const Bytes staging = staging_.emplace_back(memory.size());
  services_.regions.add(
      staging_of(id), staging, [=, this](std::uint64_t offset, std::uint64_t bytes) {
        if (before_read) before_read(offset, bytes);
        fibers_.stall();
        constexpr std::size_t piece_bytes = 64;
        std::vector<std::byte> copy(bytes);
        for (std::size_t at = 0; at < bytes; at += piece_bytes) {
          fibers_.pause_often();
          std::ranges::copy(memory.subspan(offset + at, std::min(piece_bytes, bytes - at)),
                            &copy[at]);
        }
        std::ranges::copy(copy, &staging[offset]);
      });
  if (after_read) services_.regions.on_read_done(staging_of(id), std::move(after_read));
}

void Host::serve(std::size_t number) {
  fibers_.current().in_callback = true;
  while (!stopping_) {
    const bool changed = pump_.take_in(now(), pump_.all_links(), false).changed;
    if (changed) wake();
    push();
    // What is left may be held by the other fiber, which looks again when it has done.
    const bool alone = std::ranges::count(service_, false, &Service::idle) == 1;
    if (stopping_ || (network_.has_frames(self_) && (changed || alone))) continue;
    service_[number].idle = true;
    fibers_.sleep_until(alone ? pump_.deadline() : never);
    service_[number].idle = false;
    fibers_.pause();
  }
}

void Host::rouse(Time at) {
  const auto idle = std::ranges::find(service_, true, &Service::idle);
  if (idle != service_.end() && idle->fiber != &fibers_.current()) Fibers::wake(*idle->fiber, at);
}

void Host::rouse_for_frames() {
  if (!network_.has_frames(self_)) return;
  const auto idle = std::ranges::find(service_, true, &Service::idle);
  if (idle != service_.end()) Fibers::wake(*idle->fiber, now());
}

void Host::stop() {
  stopping_ = true;
  for (const Service& service : service_) {
    if (service.idle) Fibers::wake(*service.fiber, now());
  }
}

void Host::push() {
  pump_.fill_outboxes();
  pump_.send(pump_.all_links());
  if (!fibers_.current().in_callback) rouse(pump_.deadline());
}

void Host::set_alarm(Duration from_now) {
  node_.set_alarm(now() + from_now);
  if (!fibers_.current().in_callback) rouse(pump_.deadline());
}

void Host::flush() {
  node_.release();
  if (!node_.is_calling_back()) push();
}

void Host::throttle() {
  wait_until([&] { return node_.has_room(); });
}

void Host::wait_until(multiedge::Predicate done) {
  Fiber& fiber = fibers_.current();
  invariant(fiber.mutexes_held == 0 && !fiber.in_callback,
            "nobody waits under a mutex, or in a callback");
  for (;;) {
    const bool finished = done();
    node_.hasten();
    flush();
    if (finished) break;
    waiting_.push_back(&fiber);
    fibers_.sleep_until(never);
  }
  fibers_.pause();
}

void Host::block(std::string_view what, std::uintptr_t object, multiedge::Predicate done) {
  Fiber& fiber = fibers_.current();
  fiber.waits_for = what;
  fiber.object = object;
  wait_until(done);
  fiber.waits_for = {};
}

multiedge::Status Host::wait(Handle handle) {
  wait_until([&] { return node_.test(handle) != multiedge::Status::pending; });
  return node_.test(handle);
}

void Host::wake() {
  for (Fiber* fiber : waiting_) Fibers::wake(*fiber, now());
  waiting_.clear();
}

void Host::stall_until(multiedge::Predicate done) {
  while (!done()) {
    stalled_.push_back(&fibers_.current());
    fibers_.sleep_until(never);
  }
}

void Host::end_stalls() {
  for (Fiber* fiber : stalled_) Fibers::wake(*fiber, now());
  stalled_.clear();
  fibers_.pause();
}

// All fibers share one thread, for which the mutex serves as a flag.
void Host::lock(std::mutex& mutex) {
  fibers_.pause();
  while (!mutex.try_lock()) {
    locking_.emplace_back(&mutex, &fibers_.current());
    fibers_.sleep_until(never);
  }
  ++fibers_.current().mutexes_held;
}

void Host::unlock(std::mutex& mutex) {
  mutex.unlock();
  --fibers_.current().mutexes_held;
  std::erase_if(locking_, [&](const auto& waiter) {
    if (waiter.first == &mutex) Fibers::wake(*waiter.second, now());
    return waiter.first == &mutex;
  });
  fibers_.pause();
}

}  // namespace edgedsm::simulated
