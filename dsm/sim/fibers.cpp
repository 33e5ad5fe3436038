#include "sim/fibers.hpp"

#include <algorithm>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace edgedsm::simulated {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t stack_bytes = std::size_t{512} << 10;

/// Stacks are kept from seed to seed, since a fresh one costs page faults.
Bytes stack_number(std::size_t number) {
  static std::vector<std::vector<std::byte>> stacks;
  while (stacks.size() <= number) stacks.emplace_back(stack_bytes);
  return stacks[number];
}

struct KeptStack {
  void deallocate(boost::context::stack_context& /*stack*/) const {}
};

#ifdef __SANITIZE_ADDRESS__
void leaving_for(const void* stack, std::size_t bytes) {
  __sanitizer_start_switch_fiber(nullptr, stack, bytes);
}
void arrived(const void** from = nullptr, std::size_t* bytes = nullptr) {
  __sanitizer_finish_switch_fiber(nullptr, from, bytes);
}
void forget_frames(Bytes stack) { __asan_unpoison_memory_region(stack.data(), stack.size()); }
#else
void leaving_for(const void* /*stack*/, std::size_t /*bytes*/) {}
void arrived(const void** /*from*/ = nullptr, std::size_t* /*bytes*/ = nullptr) {}
void forget_frames(Bytes /*stack*/) {}
#endif

}  // namespace

Fiber& Fibers::spawn(NodeId node, std::function<void()> body) {
  Fiber& fiber = fibers_.emplace_back();
  fiber.node = node;
  fiber.stack = stack_number(fibers_.size() - 1);
  fiber.wakes_at = now();
  forget_frames(fiber.stack);
  boost::context::stack_context stack{stack_bytes, fiber.stack.data() + stack_bytes};
  fiber.context = {std::allocator_arg, boost::context::preallocated(stack.sp, stack.size, stack),
                   KeptStack(),
                   [this, &fiber, body = std::move(body)](boost::context::fiber&& scheduler) {
                     arrived(&own_stack_, &own_stack_bytes_);
                     scheduler_ = std::move(scheduler);
                     body();
                     fiber.finished = true;
                     leaving_for(own_stack_, own_stack_bytes_);
                     return std::move(scheduler_);
                   }};
  live_.push_back(&fiber);
  return fiber;
}

void Fibers::delay() {
  const std::uint64_t kind = random_.below(64);
  sleep_for(random_.up_to(kind == 0 ? 300us : kind < 12 ? 20us : 1us));
}

void Fibers::sleep_until(Time time) {
  current_->wakes_at = time;
  leaving_for(own_stack_, own_stack_bytes_);
  boost::context::fiber scheduler = std::move(scheduler_).resume();
  arrived();
  scheduler_ = std::move(scheduler);
}

void Fibers::resume(Fiber& fiber) {
  current_ = &fiber;
  fiber.wakes_at = never;
  multiedge::Node::exchange_calling_back(fiber.calling_back);
  leaving_for(fiber.stack.data(), fiber.stack.size());
  fiber.context = std::move(fiber.context).resume();
  arrived();
  fiber.calling_back = multiedge::Node::exchange_calling_back(nullptr);
  if (fiber.finished) std::erase(live_, &fiber);
}

bool Fibers::run(multiedge::Predicate done, Time limit, const std::function<void()>& on_frames) {
  while (!done()) {
    Fiber& next = **std::ranges::min_element(live_, {}, &Fiber::wakes_at);
    const Time frame_at = network_.next_event();
    if (std::min(next.wakes_at, frame_at) > limit) return false;
    if (frame_at <= std::max(next.wakes_at, now())) {
      network_.advance_to(std::max(frame_at, now()));
      on_frames();
    } else {
      network_.advance_to(std::max(next.wakes_at, now()));
      resume(next);
    }
  }
  return true;
}

}  // namespace edgedsm::simulated
