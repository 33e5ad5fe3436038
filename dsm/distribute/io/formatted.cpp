// The printf family, and the calls that imply a stream.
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

#include "io/carry.hpp"
#include "io/copies.hpp"
#include "io/define.hpp"
#include "io/variables.hpp"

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

DEFINE_BOTH(printf, vprintf, print(program_stdout(), 0, format, rest), const char* format)
DEFINE_BOTH(fprintf, vfprintf, print(to, 0, format, rest), FILE* to, const char* format)
DEFINE_BOTH(dprintf, vdprintf, print(to, 0, format, rest), int to, const char* format)
DEFINE_BOTH(__printf_chk, __vprintf_chk, print(program_stdout(), checks, format, rest), int checks,
            const char* format)
DEFINE_BOTH(__fprintf_chk, __vfprintf_chk, print(to, checks, format, rest), FILE* to, int checks,
            const char* format)
DEFINE_BOTH(__dprintf_chk, __vdprintf_chk, print(to, checks, format, rest), int to, int checks,
            const char* format)

DEFINE_BOTH(wprintf, vwprintf, vfwprintf(program_stdout(), format, rest), const wchar_t* format)
DEFINE_BOTH(__wprintf_chk, __vwprintf_chk, __vfwprintf_chk(program_stdout(), checks, format, rest),
            int checks, const wchar_t* format)
DEFINE_VARIADIC(fwprintf, vfwprintf(to, format, rest), FILE* to, const wchar_t* format)
DEFINE_VARIADIC(__fwprintf_chk, __vfwprintf_chk(to, checks, format, rest), FILE* to, int checks,
                const wchar_t* format)

DEFINE(wint_t, getwchar, void) { return fgetwc(program_stdin()); }
DEFINE(wint_t, getwchar_unlocked, void) { return fgetwc(program_stdin()); }
DEFINE(wint_t, putwchar, wchar_t letter) { return fputwc(letter, program_stdout()); }
DEFINE(wint_t, putwchar_unlocked, wchar_t letter) { return fputwc(letter, program_stdout()); }
DEFINE(int, getchar, void) { return fgetc(program_stdin()); }
DEFINE(int, getchar_unlocked, void) { return fgetc(program_stdin()); }
DEFINE(int, putchar, int byte) { return fputc(byte, program_stdout()); }
DEFINE(int, putchar_unlocked, int byte) { return fputc(byte, program_stdout()); }
DEFINE(int, puts, const char* line) {
  static constexpr Signature signature{
      Where::node_zero, Result::value, {parameters::text, parameters::stream}};
  const auto call = [](const char* text, FILE* to) {
    if (to == stdout) return EDGEDSM_NEXT(puts)(text);
    return fputs(text, to) < 0 ? EOF : fputc('\n', to);
  };
  return static_cast<int>(carry("puts", reinterpret_cast<void*>(+call), signature,
                                registers_of(line, program_stdout())));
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
