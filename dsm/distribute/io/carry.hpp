// Carrying a call of the C library to node 0, whose process is the program's.
//
// Stacks, statics and the heap are shared, so most arguments mean the same there. A signature says
// which are pointers and to how much: what is private to the caller's node travels in a shared
// copy, and what the kernel will touch is copied to private memory, where no page is protected.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "core/core.hpp"
#include "core/everywhere.hpp"
#include "linux/next_symbol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// The calls that are carried take six arguments at most, each an integer or a pointer. So one C
/// type fits them all, with the ABI's registers as its parameters.
using Register = std::uintptr_t;
using Registers = std::array<Register, 6>;

struct Parameter {
  enum class Kind : std::uint8_t {
    value,
    /// Bytes that the call reads or writes: `bytes`, times the arguments `count` and `other_count`.
    buffer,
    /// Up to a zero byte.
    text,
    /// It cannot be copied, because the call keeps it or its size is unknown.
    kept,
    /// An array of `iovec` whose length is argument `count`.
    vectors,
    message,
    stream,
    /// A stream that the call closes.
    last_use_of_stream,
  };
  static constexpr std::int8_t none = -1;

  Kind kind = Kind::value;
  std::size_t bytes = 0;
  std::int8_t count = none;
  std::int8_t other_count = none;
  /// How `count` is to be read.
  enum class Count : std::uint8_t { size, integer, pointer_to_integer } count_type = Count::size;
  /// The kernel never sees it, or libedgedsm.so's wrapper makes the private copy.
  bool safe_if_shared = false;
};

enum class Result : std::uint8_t {
  value,
  /// Null or a `FILE*` that the call has opened.
  new_stream,
  /// Null or a string of the C library's.
  lasting_text,
  /// Null, an argument, or a string that the caller will free.
  new_text,
};

enum class Where : bool { node_zero, own_node };

struct Signature {
  Where where;
  Result result;
  std::array<Parameter, 6> parameters;

  constexpr bool takes_stream() const {
    for (const Parameter& parameter : parameters) {
      if (parameter.kind >= Parameter::Kind::stream) return true;
    }
    return false;
  }
};

/// The words with which the tables describe parameters.
namespace parameters {

using Kind = Parameter::Kind;
inline constexpr Parameter value{};
inline constexpr Parameter text{Kind::text};
inline constexpr Parameter kept{Kind::kept};
inline constexpr Parameter message{Kind::message};
inline constexpr Parameter stream{Kind::stream};
inline constexpr Parameter closed_stream{Kind::last_use_of_stream};
constexpr Parameter vectors(std::int8_t count) { return {Kind::vectors, 0, count}; }
constexpr Parameter fixed(std::size_t bytes) { return {Kind::buffer, bytes}; }
template <class Object>
inline constexpr Parameter object = fixed(sizeof(Object));
/// As many elements as argument `count` says, which is a `size_t`; an `int`; a `socklen_t*`.
constexpr Parameter sized(std::int8_t count, std::size_t each = 1) {
  return {Kind::buffer, each, count};
}
constexpr Parameter counted(std::int8_t count, std::size_t each = 1) {
  return {Kind::buffer, each, count, Parameter::none, Parameter::Count::integer};
}
constexpr Parameter room_at(std::int8_t count) {
  return {Kind::buffer, 1, count, Parameter::none, Parameter::Count::pointer_to_integer};
}
constexpr Parameter items(std::int8_t size, std::int8_t count) {
  return {Kind::buffer, 1, size, count};
}
constexpr Parameter direct(Parameter parameter) {
  parameter.safe_if_shared = true;
  return parameter;
}

}  // namespace parameters

/// The program's destructors have run, and the job is about to stop. Those of the libraries are
/// still to come, and may flush a stream.
inline constinit std::atomic<bool> job_is_ending{false};

/// Whether the calling code is the program's, in a job where it matters on which node a call runs.
[[gnu::always_inline]] inline bool must_carry() {
  return in_program() && this_node.nodes > 1 && !job_is_ending.load(std::memory_order_relaxed);
}

/// Ends the job unless the address `is_everywhere`, or is null.
void require_everywhere(const char* name, const void* address);

template <class... Arguments>
Registers registers_of(Arguments... arguments) {
  return {(Register)arguments...};  // NOLINT(modernize-avoid-c-style-cast)
}

inline Register call_with(void* function, const Registers& given) {
  using Any = Register (*)(Register, Register, Register, Register, Register, Register);
  return reinterpret_cast<Any>(function)(given[0], given[1], given[2], given[3], given[4],
                                         given[5]);
}

Register carry_slowly(const char* name, void* function, const Signature& signature,
                      const Registers& given);

[[gnu::always_inline]] inline Register carry(const char* name, void* function,
                                             const Signature& signature, const Registers& given) {
  if (function != nullptr && !must_carry() && !signature.takes_stream())
    return call_with(function, given);
  return carry_slowly(name, function, signature, given);
}

}  // namespace edgedsm::distribute
#pragma GCC visibility pop

/// Defines the function `name`, whose body follows and has its arguments in `given`.
#define EDGEDSM_STAND_IN(name)                                                          \
  static inline Register body_of_##name(const Registers& given);                        \
  extern "C" Register stand_in_##name(Register, Register, Register, Register, Register, \
                                      Register) __asm__(#name);                         \
  Register stand_in_##name(Register a, Register b, Register c, Register d, Register e,  \
                           Register f) {                                                \
    return body_of_##name({a, b, c, d, e, f});                                          \
  }                                                                                     \
  static inline Register body_of_##name([[maybe_unused]] const Registers& given)

#define EDGEDSM_CARRY(name, where, result, ...)                                        \
  EDGEDSM_STAND_IN(name) {                                                             \
    using namespace parameters;                                                        \
    static constexpr Signature signature{Where::where, Result::result, {__VA_ARGS__}}; \
    return carry(#name, NextSymbol<#name>::get(), signature, given);                   \
  }

/// Parameters that are left out are values.
#define ON_NODE_ZERO(name, ...) EDGEDSM_CARRY(name, node_zero, value, __VA_ARGS__)
#define ON_NODE_ZERO_GIVING(result, name, ...) EDGEDSM_CARRY(name, node_zero, result, __VA_ARGS__)
/// On the caller's node, but on its private stack.
#define ON_OWN_NODE(name, ...) EDGEDSM_CARRY(name, own_node, value, __VA_ARGS__)
