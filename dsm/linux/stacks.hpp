// The two stacks of a thread whose program was built with `--distribute`.
//
// The program's frames lie in shared memory, where any access may fault and any page may be
// protected at any moment. The runtime must not fault while it holds a mutex, and the kernel fails
// a system call on a protected buffer, so both run on the stack that the thread was born with.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace edgedsm {

struct SharedStacks {
  /// Where shared stacks can lie. Empty unless the program has any.
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;

  [[gnu::always_inline]] bool holds(std::uintptr_t address) const {
    return address - begin < bytes;
  }
};
extern constinit SharedStacks shared_stacks;

/// Whether the caller runs on a shared stack, as a distributed program's own code does.
[[gnu::always_inline]] inline bool in_program() {
  return shared_stacks.holds(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)));
}

/// Where a thread's frames end. Each is right whenever the thread is on the other stack, so a
/// signal handler can use them at any instruction.
struct StackEnds {
  /// Null while the thread has no frames of the program's.
  std::byte* of_private = nullptr;
  std::byte* of_shared = nullptr;
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local StackEnds stack_ends;

using StackBody = void (*)(void*);
/// From the private stack: runs `body` on the shared stack that ends at `top`.
void call_on_shared_stack(std::byte* top, StackBody body, void* argument);
/// From a shared stack: runs `body` below the thread's frames on its private one.
void call_on_private_stack(StackBody body, void* argument);
/// From within that: runs `body` below the frames on the shared stack that it came from.
void call_back_on_shared_stack(StackBody body, void* argument);
/// From a signal's stack, whose end nobody needs to know.
void call_on_stack(std::byte* top, StackBody body, void* argument);

/// Runs a copy of `callable` on the private stack. It must not throw.
template <class F>
auto on_private_stack(const F& callable) {
  if (!in_program()) [[likely]] {
    return callable();
  }
  using Result = std::invoke_result_t<const F&>;
  if constexpr (std::is_void_v<Result>) {
    call_on_private_stack([](void* given) { F (*static_cast<const F*>(given))(); },
                          const_cast<F*>(&callable));
  } else {
    struct Frame {
      const F& callable;
      std::optional<Result> result;
    } frame{callable};
    call_on_private_stack(
        [](void* given) {
          Frame& outer = *static_cast<Frame*>(given);
          Result result = F(outer.callable)();
          outer.result.emplace(std::move(result));
        },
        &frame);
    return *std::move(frame.result);  // NOLINT(bugprone-unchecked-optional-access)
  }
}

}  // namespace edgedsm
