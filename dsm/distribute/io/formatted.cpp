// The printf and scanf families, and the calls that imply a stream.
//
// Text is formatted on the caller's node, where its arguments are sure to be readable, and only
// the result is carried.
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <cwchar>
#include <string_view>

#include "io/carry.hpp"
#include "io/copies.hpp"
#include "io/streams.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
int __vsnprintf_chk(char* text, size_t bytes, int checks, size_t room, const char* format,
                    va_list arguments) noexcept;
int __vfwprintf_chk(FILE* stream, int checks, const wchar_t* format, va_list arguments);
}

namespace edgedsm::distribute {
namespace {

bool emit(FILE* stream, const char* text, std::size_t bytes) {
  return fwrite(text, 1, bytes, stream) == bytes;
}

bool emit(int file, const char* text, std::size_t bytes) {
  for (ssize_t written = 0; bytes != 0; text += written, bytes -= written) {
    written = write(file, text, bytes);
    if (written < 0) return false;
  }
  return true;
}

/// `checks` is _FORTIFY_SOURCE's flag.
int print(auto target, int checks, const char* format, va_list arguments) {
  const auto format_into = [&, error = errno](char* text, std::size_t room) {
    errno = error;  // for %m
    va_list copy;
    va_copy(copy, arguments);
    const int length = __vsnprintf_chk(text, room, checks, room, format, copy);
    va_end(copy);
    return length;
  };
  std::array<char, 1024> line;
  const int length = format_into(line.data(), line.size());
  if (length < 0) return length;
  const auto bytes = static_cast<std::size_t>(length);
  if (bytes < line.size()) return emit(target, line.data(), bytes) ? length : -1;
  auto* const text = static_cast<char*>(private_allocate(bytes + 1));
  const bool done =
      text != nullptr && format_into(text, bytes + 1) >= 0 && emit(target, text, bytes);
  std::free(text);
  return done ? length : -1;
}

/// As in %ms, for which node 0's C library would allocate a private block.
bool allocates(std::string_view format) {
  for (std::size_t at = format.find('%'); at != std::string_view::npos;
       at = format.find('%', at + 1)) {
    at = format.find_first_not_of("0123456789$'", at + 1);
    if (at == std::string_view::npos) break;
    if (format[at] == 'm') return true;
  }
  return false;
}

/// Outside the template, in which GCC 16 crashes on it.
constexpr Signature scan_signature() {
  using namespace parameters;
  return {Where::node_zero, Result::value, {stream, direct(text), kept}};
}

template <SymbolName name>
int scan(FILE* source, const char* format, va_list arguments) {
  static constexpr Signature signature = scan_signature();
  if (must_carry() && allocates(format))
    fail("scanf's %m is not carried across nodes: use getline");
  const auto call = [](FILE* from, const char* pattern, va_list* rest) {
    return reinterpret_cast<decltype(&vfscanf)>(NextSymbol<name>::get())(from, pattern, *rest);
  };
  va_list copy;
  va_copy(copy, arguments);
  const Register result = carry(name.text, reinterpret_cast<void*>(+call), signature,
                                registers_of(source, format, &copy));
  va_end(copy);
  return static_cast<int>(result);
}

/// On node 0. The C library would grow the buffer with private memory.
ssize_t read_line(char** line, std::size_t* room, int delimiter, FILE* source) {
  if (!is_shared(static_cast<void*>(line)) || this_node.nodes == 1)
    return EDGEDSM_NEXT(getdelim)(line, room, delimiter, source);
  char* found = nullptr;
  std::size_t found_room = 0;
  const ssize_t length = EDGEDSM_NEXT(getdelim)(&found, &found_room, delimiter, source);
  if (length >= 0) {
    const auto bytes = static_cast<std::size_t>(length) + 1;
    if (*line == nullptr || *room < bytes) {
      std::free(*line);
      *room = std::max<std::size_t>(2 * bytes, 128);
      *line = static_cast<char*>(edsm_malloc(*room));
    }
    std::memcpy(*line, found, bytes);
  }
  std::free(found);
  return length;
}

}  // namespace

/// Defines `name` with these parameters. <stdio.h> defines some of them inline, and gives others
/// another name.
#define DEFINE(type, name, ...)                                \
  extern "C" type stand_in_##name(__VA_ARGS__) __asm__(#name); \
  type stand_in_##name(__VA_ARGS__)

/// Defines the variadic `name`, and `v_name` which takes a `va_list`, as `call` on `rest`.
#define DEFINE_BOTH(name, v_name, call, ...)                      \
  DEFINE(int, v_name, __VA_ARGS__, va_list rest) { return call; } \
  DEFINE_VARIADIC(name, call, __VA_ARGS__)
#define DEFINE_VARIADIC(name, call, ...) \
  DEFINE(int, name, __VA_ARGS__, ...) {  \
    va_list rest;                        \
    va_start(rest, format);              \
    const int result = call;             \
    va_end(rest);                        \
    return result;                       \
  }

DEFINE_BOTH(printf, vprintf, print(stdout, 0, format, rest), const char* format)
DEFINE_BOTH(fprintf, vfprintf, print(to, 0, format, rest), FILE* to, const char* format)
DEFINE_BOTH(dprintf, vdprintf, print(to, 0, format, rest), int to, const char* format)
DEFINE_BOTH(__printf_chk, __vprintf_chk, print(stdout, checks, format, rest), int checks,
            const char* format)
DEFINE_BOTH(__fprintf_chk, __vfprintf_chk, print(to, checks, format, rest), FILE* to, int checks,
            const char* format)
DEFINE_BOTH(__dprintf_chk, __vdprintf_chk, print(to, checks, format, rest), int to, int checks,
            const char* format)

#define DEFINE_SCANS(prefix)                                                                \
  DEFINE_BOTH(prefix##scanf, prefix##vscanf, scan<#prefix "vfscanf">(stdin, format, rest),  \
              const char* format)                                                           \
  DEFINE_BOTH(prefix##fscanf, prefix##vfscanf, scan<#prefix "vfscanf">(from, format, rest), \
              FILE* from, const char* format)
DEFINE_SCANS()
DEFINE_SCANS(__isoc99_)
#if __GLIBC_PREREQ(2, 38)
DEFINE_SCANS(__isoc23_)
#endif

DEFINE_BOTH(wprintf, vwprintf, vfwprintf(stdout, format, rest), const wchar_t* format)
DEFINE_BOTH(__wprintf_chk, __vwprintf_chk, __vfwprintf_chk(stdout, checks, format, rest),
            int checks, const wchar_t* format)
DEFINE_VARIADIC(fwprintf, vfwprintf(to, format, rest), FILE* to, const wchar_t* format)
DEFINE_VARIADIC(__fwprintf_chk, __vfwprintf_chk(to, checks, format, rest), FILE* to, int checks,
                const wchar_t* format)
DEFINE_BOTH(__isoc99_wscanf, __isoc99_vwscanf, vfwscanf(stdin, format, rest), const wchar_t* format)
DEFINE_VARIADIC(__isoc99_fwscanf, vfwscanf(from, format, rest), FILE* from, const wchar_t* format)

DEFINE(int, getchar, void) { return fgetc(stdin); }
DEFINE(int, getchar_unlocked, void) { return fgetc(stdin); }
DEFINE(int, putchar, int byte) { return fputc(byte, stdout); }
DEFINE(int, putchar_unlocked, int byte) { return fputc(byte, stdout); }
DEFINE(int, puts, const char* line) {
  static constexpr Signature signature{
      Where::node_zero, Result::value, {parameters::text, parameters::stream}};
  const auto call = [](const char* text, FILE* to) {
    if (to == stdout) return EDGEDSM_NEXT(puts)(text);
    return fputs(text, to) < 0 ? EOF : fputc('\n', to);
  };
  return static_cast<int>(
      carry("puts", reinterpret_cast<void*>(+call), signature, registers_of(line, stdout)));
}

DEFINE(ssize_t, getdelim, char** line, std::size_t* room, int delimiter, FILE* source) {
  using namespace parameters;
  static constexpr Signature signature{
      Where::node_zero, Result::value, {kept, kept, value, stream}};
  if (must_carry() && !is_shared(*line) && is_shared(static_cast<void*>(line)))
    std::free(std::exchange(*line, nullptr));
  return static_cast<ssize_t>(carry("getline", reinterpret_cast<void*>(read_line), signature,
                                    registers_of(line, room, delimiter, source)));
}
DEFINE(ssize_t, __getdelim, char** line, std::size_t* room, int delimiter, FILE* source) {
  return stand_in_getdelim(line, room, delimiter, source);
}
DEFINE(ssize_t, getline, char** line, std::size_t* room, FILE* source) {
  return stand_in_getdelim(line, room, '\n', source);
}

}  // namespace edgedsm::distribute
// NOLINTEND(bugprone-reserved-identifier)
