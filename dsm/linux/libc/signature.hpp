// What the tables in calls/ say of a call: where it runs, and which of its arguments are pointers,
// to how much. Each library that includes a table gives the rows their meaning:
//
//   ON_NODE_ZERO(name, parameters...)   the call needs the program's process, which is node 0's
//   WITH_STATE(name, parameters...)     the same, and it uses variables such as `environ`
//   ON_OWN_NODE(name, parameters...)    it stays on the caller's node, but on a private stack
//   ALLOCATING(name)                    it stays where it is, and its blocks are the program's
//
// The first three have a form such as ON_NODE_ZERO_GIVING(result, name, parameters...), whose
// `result` makes what the call returns usable on every node. Parameters that are left out are
// values. A row's function is weak, so a call that needs more can be written by hand elsewhere.
#pragma once

#include <array>
#include <cstdarg>
#include <cstddef>
#include <cstdint>

namespace edgedsm {

/// The calls in the tables take six arguments at most, each an integer or a pointer. So one C type
/// fits them all, with the ABI's registers as its parameters.
using Register = std::uintptr_t;
using Registers = std::array<Register, 6>;

template <class T>
T* pointer_in(Register word) {
  return reinterpret_cast<T*>(word);
}

template <class... Arguments>
Registers registers_of(Arguments... arguments) {
  return {(Register)arguments...};  // NOLINT(modernize-avoid-c-style-cast)
}

/// The arguments that follow a system call's number. Those that were not given hold anything.
inline Registers registers_from(va_list arguments) {
  Registers given{};
  for (Register& word : given) word = va_arg(arguments, Register);
  return given;
}

[[gnu::always_inline]] inline Register call_with(void* function, const Registers& given) {
  using Any = Register (*)(Register, Register, Register, Register, Register, Register);
  return reinterpret_cast<Any>(function)(given[0], given[1], given[2], given[3], given[4],
                                         given[5]);
}

struct Parameter {
  enum class Kind : std::uint8_t {
    value,
    /// Bytes that the call reads or writes: `bytes`, times the arguments `count` and `other_count`.
    buffer,
    /// Characters of `bytes` each, up to a zero.
    text,
    /// It cannot be copied, because the call keeps it or its size is unknown.
    kept,
    /// A pointer to a pointer that the call moves along.
    cursor,
    /// Strings, up to a null pointer.
    words,
    /// An array of `iovec` whose length is argument `count`.
    vectors,
    /// One `msghdr`, or an array of `mmsghdr` whose length is argument `count`.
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
  /// The kernel never sees it, or a wrapper that is written by hand makes the private copy.
  bool safe_if_shared = false;
  /// If it is set, it gives a buffer's size, or zero if this call takes a value there.
  std::size_t (*measure)(const Registers& given) = nullptr;

  bool can_be_copied() const { return kind == Kind::buffer || kind == Kind::text; }
};

enum class Where : std::uint8_t { node_zero, node_zero_with_state, own_node };

/// Runs where the call ran, right after it, and gives what the caller gets in place of `result`.
using Finish = Register (*)(Register result, const Registers& passed);

struct Signature {
  static constexpr long no_system_call = -1;

  Where where;
  Finish result;
  std::array<Parameter, 6> parameters;
  /// If it is set, the function is `syscall`, and this goes before the arguments.
  long system_call = no_system_call;

  constexpr bool takes_stream() const {
    for (const Parameter& parameter : parameters) {
      if (parameter.kind >= Parameter::Kind::stream) return true;
    }
    return false;
  }

  Register call(void* function, const Registers& given) const {
    if (system_call == no_system_call) return call_with(function, given);
    return reinterpret_cast<long (*)(long, ...)>(function)(system_call, given[0], given[1],
                                                           given[2], given[3], given[4], given[5]);
  }
  /// The size of the buffer or text that is argument `at`. Zero if it needs no copy.
  std::size_t bytes_at(std::size_t at, const Registers& given) const;
};

/// Null for a system call that no table describes.
const Signature* signature_of_system_call(long number);
/// As in "fsync". The names are those of the headers that this library was built with.
const char* name_of_system_call(long number);

/// The words with which the tables describe parameters.
namespace parameters {

using Kind = Parameter::Kind;
inline constexpr Parameter value{};
inline constexpr Parameter text{Kind::text, 1};
inline constexpr Parameter wide_text{Kind::text, sizeof(wchar_t)};
inline constexpr Parameter kept{Kind::kept};
inline constexpr Parameter cursor{Kind::cursor};
inline constexpr Parameter words{Kind::words};
inline constexpr Parameter message{Kind::message};
inline constexpr Parameter stream{Kind::stream};
inline constexpr Parameter closed_stream{Kind::last_use_of_stream};
constexpr Parameter messages(std::int8_t count) { return {Kind::message, 0, count}; }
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
constexpr Parameter measured(std::size_t (*measure)(const Registers&)) {
  return {.kind = Kind::buffer, .measure = measure};
}
constexpr Parameter direct(Parameter parameter) {
  parameter.safe_if_shared = true;
  return parameter;
}

}  // namespace parameters
}  // namespace edgedsm

/// Defines the function `name`, whose body follows and has its arguments in `given`.
#define EDGEDSM_STAND_IN(name) EDGEDSM_STAND_IN_AS(, name)
#define EDGEDSM_STAND_IN_AS(attribute, name)                                                      \
  static inline Register body_of_##name(const Registers& given);                                  \
  extern "C" attribute Register stand_in_##name(Register, Register, Register, Register, Register, \
                                                Register) __asm__(#name);                         \
  Register stand_in_##name(Register a, Register b, Register c, Register d, Register e,            \
                           Register f) {                                                          \
    return body_of_##name({a, b, c, d, e, f});                                                    \
  }                                                                                               \
  static inline Register body_of_##name([[maybe_unused]] const Registers& given)
