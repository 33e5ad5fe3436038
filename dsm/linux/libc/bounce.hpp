// Private copies of arguments that lie in shared memory. The kernel takes no fault on a protected
// page: it fails the call. Touching the page first would not do, as another worker can protect it
// again at any moment.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

#include "linux/libc/signature.hpp"
#include "linux/next_symbol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::bounce {

/// Whether its page may be protected. Safe in a signal handler, and before the runtime is up.
bool is_shared(const volatile void* address);

/// The largest private copy of shared memory that the node surely has room for.
std::size_t largest_copy();

/// Makes a call of the tables, with a private copy of each argument that needs one.
Register call_as_described(const char* name, void* function, const Signature& signature,
                           const Registers& given);

/// Private memory that does not come from malloc, so that `write` stays safe in a signal handler.
class Buffer {
 public:
  explicit Buffer(std::size_t bytes);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  char* data() const { return data_; }

 private:
  /// Less than a sector, so that whatever O_DIRECT accepts is mapped, and thus aligned.
  alignas(std::max_align_t) std::array<char, 496> small_;
  std::size_t bytes_;
  char* data_;
};

enum class Use {
  read,    ///< the call only reads it
  text,    ///< the same, up to a zero byte
  filled,  ///< the call writes as many bytes as it returns
  updated  ///< the call may read and write any of it
};

template <Use use, class T>
struct Argument {
  T* address;
  std::size_t bytes;
};

template <class T>
Argument<Use::read, const T> in(const T* address, std::size_t bytes = sizeof(T)) {
  return {address, bytes};
}
inline Argument<Use::text, const char> text(const char* address) { return {address, 0}; }
template <class T>
Argument<Use::filled, T> out(T* address, std::size_t bytes) {
  return {address, bytes};
}
template <class T>
Argument<Use::updated, T> in_out(T* address, std::size_t bytes = sizeof(T)) {
  return {address, bytes};
}

/// What the C library gets in place of an argument. A plain value stands for itself.
template <class Value>
class Copy {
 public:
  explicit Copy(Value value) : value_(value) {}
  static bool needed(Value /*value*/) { return false; }
  static Value original(Value value) { return value; }
  Value get() const { return value_; }
  void copy_back(auto /*result*/) const {}

 private:
  Value value_;
};

template <Use use, class T>
class Copy<Argument<use, T>> {
 public:
  explicit Copy(Argument<use, T> argument)
      : address_(argument.address),
        shared_(needed(argument)),
        bytes_(shared_ ? size_of(argument) : 0),
        buffer_(bytes_) {
    if (shared_ && use != Use::filled) std::memcpy(buffer_.data(), address_, bytes_);
  }
  static bool needed(Argument<use, T> argument) { return is_shared(argument.address); }
  static T* original(Argument<use, T> argument) { return argument.address; }
  T* get() const { return shared_ ? reinterpret_cast<T*>(buffer_.data()) : address_; }

  void copy_back([[maybe_unused]] auto result) const {
    if (!shared_) return;
    if constexpr (use == Use::filled) {
      if (result > 0) std::memcpy(address_, get(), std::min<std::size_t>(result, bytes_));
    } else if constexpr (use == Use::updated) {
      if (std::memcmp(address_, get(), bytes_) != 0) std::memcpy(address_, get(), bytes_);
    }
  }

 private:
  static std::size_t size_of(Argument<use, T> argument) {
    if constexpr (use == Use::text) return std::strlen(argument.address) + 1;
    return argument.bytes;
  }

  T* address_;
  bool shared_;
  std::size_t bytes_;
  Buffer buffer_;
};

template <class Function, class... Copies>
auto call_on(Function function, const Copies&... copies) {
  const auto result = function(copies.get()...);
  (copies.copy_back(result), ...);
  return result;
}

/// Out of line, so that a call with private arguments has no buffers on its stack.
template <class Function, class... Arguments>
[[gnu::noinline, gnu::cold]] auto call_with_copies(Function function, Arguments... arguments) {
  return call_on(function, Copy<Arguments>(arguments)...);
}

/// Calls `function`, with a copy of each `in`, `text`, `out` or `in_out` that is shared.
template <class Function, class... Arguments>
auto call(Function function, Arguments... arguments) {
  if ((Copy<Arguments>::needed(arguments) || ...)) return call_with_copies(function, arguments...);
  return function(Copy<Arguments>::original(arguments)...);
}

}  // namespace edgedsm::bounce
#pragma GCC visibility pop

/// The C library's `name`, called through `bounce::call`.
#define EDGEDSM_BOUNCE(name, ...) edgedsm::bounce::call(EDGEDSM_NEXT(name), __VA_ARGS__)

/// Gives the wrapper `name` a second name. On a 64-bit system, `pread64` is `pread`.
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define EDGEDSM_SAME(other, name) [[gnu::alias(#name)]] decltype(name) other
