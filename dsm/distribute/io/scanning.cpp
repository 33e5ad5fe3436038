// The scanf family. A conversion such as %ms has the C library allocate, and the block is shared
// afterwards.
#include <cstdio>
#include <cwchar>
#include <string_view>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "io/define.hpp"
#include "io/streams.hpp"
#include "io/variables.hpp"

namespace edgedsm::distribute {
namespace {

struct Conversion {
  /// Which of the arguments after the format it stores to, from 0.
  std::size_t argument;
  /// Whether the call's result counts it, as it does not count %n.
  bool is_counted;
  bool allocates;
};

/// Reads the conversions of a format that store something.
template <class Letter>
class Conversions {
 public:
  /// Before C99, %as meant what %ms does.
  Conversions(const Letter* format, bool is_c89) : at_(format), is_c89_(is_c89) {}

  std::optional<Conversion> next() {
    while (*at_ != 0) {
      if (*at_++ != '%') continue;
      const std::optional<std::size_t> position = take_position();
      bool stores = true;
      for (; is_one_of(*at_, "*'I0123456789"); ++at_) stores = stores && *at_ != '*';
      const bool allocates = *at_ == 'm' || (is_c89_ && *at_ == 'a' && is_one_of(at_[1], "sS["));
      if (allocates) ++at_;
      skip_size();
      if (*at_ == 0) break;
      const Letter letter = *at_++;
      if (letter == '[') skip_set();
      if (stores && letter != '%')
        return Conversion{position ? *position : next_argument_++, letter != 'n', allocates};
    }
    return std::nullopt;
  }

 private:
  static bool is_one_of(Letter letter, std::string_view set) {
    return std::ranges::count(set, letter) != 0;
  }
  /// As in %2$d.
  std::optional<std::size_t> take_position() {
    std::size_t number = 0;
    const Letter* end = at_;
    for (; is_one_of(*end, "0123456789"); ++end) number = number * 10 + (*end - '0');
    if (*end != '$' || number == 0) return std::nullopt;
    at_ = end + 1;
    return number - 1;
  }
  void skip_size() {
    if (*at_ == 'w') at_ += at_[1] == 'f' ? 2 : 1;  // as in %w32d and %wf32d
    while (is_one_of(*at_, "hlLqjzt0123456789")) ++at_;
  }
  void skip_set() {
    if (*at_ == '^') ++at_;
    if (*at_ == ']') ++at_;
    while (*at_ != 0 && *at_ != ']') ++at_;
    if (*at_ == ']') ++at_;
  }

  const Letter* at_;
  bool is_c89_;
  std::size_t next_argument_ = 0;
};

void* target_of(const Conversion& conversion, va_list arguments) {
  va_list rest;
  va_copy(rest, arguments);
  void* target = nullptr;
  for (std::size_t at = 0; at <= conversion.argument; ++at) target = va_arg(rest, void*);
  va_end(rest);
  return target;
}

template <SymbolName name, class Letter>
Conversions<Letter> conversions_of(const Letter* format) {
  return {format, !std::string_view(name.text).starts_with("__isoc")};
}

template <SymbolName name, class Source, class Letter>
int scan_here(Source* source, const Letter* format, va_list arguments) {
  const auto function =
      reinterpret_cast<int (*)(Source*, const Letter*, va_list)>(NextSymbol<name>::get());
  if (function == nullptr) fail_with("this host's C library has no {}", name.text);
  return function(source, format, arguments);
}

template <SymbolName name, class Source, class Letter>
int scan_and_share(Source* source, const Letter* format, va_list* arguments) {
  va_list rest;
  va_copy(rest, *arguments);
  const int stored = scan_here<name>(source, format, rest);
  va_end(rest);
  const int error = errno;
  auto conversions = conversions_of<name>(format);
  for (int counted = 0; counted < stored;) {
    const std::optional<Conversion> conversion = conversions.next();
    if (!conversion) break;
    if (conversion->is_counted) ++counted;
    if (conversion->allocates)
      share_block(*static_cast<void**>(target_of(*conversion, *arguments)));
  }
  errno = error;
  return stored;
}

template <SymbolName name, class Letter>
int scan_text(const Letter* text, const Letter* format, va_list arguments) {
  if (!must_carry()) return scan_here<name>(text, format, arguments);
  va_list copy;
  va_copy(copy, arguments);
  const int stored = scan_and_share<name>(text, format, &copy);
  va_end(copy);
  return stored;
}

/// Outside the template, in which GCC 16 crashes on it.
constexpr Signature scan_signature(std::size_t letter_bytes) {
  using namespace parameters;
  return {Where::node_zero,
          Result::value,
          {stream, direct(letter_bytes == 1 ? text : wide_text), kept}};
}

template <SymbolName name, class Letter>
int scan_stream(FILE* source, const Letter* format, va_list arguments) {
  static constexpr Signature signature = scan_signature(sizeof(Letter));
  if (!must_carry()) return scan_here<name>(stream_of(source), format, arguments);
  auto conversions = conversions_of<name>(format);
  while (const std::optional<Conversion> conversion = conversions.next()) {
    if (this_node.number != 0) require_everywhere("fscanf", target_of(*conversion, arguments));
  }
  va_list copy;
  va_copy(copy, arguments);
  const Register result =
      carry(name.text, reinterpret_cast<void*>(scan_and_share<name, FILE, Letter>), signature,
            registers_of(source, format, &copy));
  va_end(copy);
  return static_cast<int>(result);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define DEFINE_SCANS(prefix, w, Letter)                                                   \
  DEFINE_BOTH(prefix##w##scanf, prefix##v##w##scanf,                                      \
              scan_stream<#prefix "vf" #w "scanf">(program_stdin(), format, rest),        \
              const Letter* format)                                                       \
  DEFINE_BOTH(prefix##f##w##scanf, prefix##vf##w##scanf,                                  \
              scan_stream<#prefix "vf" #w "scanf">(from, format, rest), FILE* from,       \
              const Letter* format)                                                       \
  DEFINE_BOTH(prefix##s##w##scanf, prefix##vs##w##scanf,                                  \
              scan_text<#prefix "vs" #w "scanf">(text, format, rest), const Letter* text, \
              const Letter* format)
DEFINE_SCANS(, , char)
DEFINE_SCANS(, w, wchar_t)
DEFINE_SCANS(__isoc99_, , char)
DEFINE_SCANS(__isoc99_, w, wchar_t)
// A program that is built with glibc 2.38 or later calls these, whatever this file is built with.
DEFINE_SCANS(__isoc23_, , char)
DEFINE_SCANS(__isoc23_, w, wchar_t)
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)

}  // namespace edgedsm::distribute
