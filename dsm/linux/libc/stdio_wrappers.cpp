// stdio on shared memory. The C library hands large transfers straight to the kernel, by calls of
// its own that no wrapper sees. C++ streams need nothing: they use these and the descriptor calls.
#include <unistd.h>

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <ios>

#include "linux/libc/bounce.hpp"

using namespace edgedsm::bounce;

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
[[noreturn]] void __chk_fail();
int __vsnprintf_chk(char* text, size_t bytes, int checks, size_t room, const char* format,
                    va_list arguments) noexcept;
}

namespace {

// A program's own constructors, which would set up std::cout, run on node 0 only.
const std::ios_base::Init standard_streams;

constexpr std::size_t piece_bytes = 256 << 10;

class StreamLock {
 public:
  explicit StreamLock(FILE* stream) : stream_(stream) { flockfile(stream); }
  ~StreamLock() { funlockfile(stream_); }
  StreamLock(const StreamLock&) = delete;
  StreamLock& operator=(const StreamLock&) = delete;

 private:
  FILE* stream_;
};

/// `move(buffer, offset, bytes)` moves one piece and returns how much of it went. Gives the items.
template <class Move>
[[gnu::noinline]] std::size_t in_pieces(std::size_t size, std::size_t count, FILE* stream,
                                        Move move) {
  const std::size_t total = size * count;
  if (total == 0) return 0;
  const Buffer buffer(std::min(total, piece_bytes));
  const StreamLock lock(stream);
  std::size_t done = 0;
  while (done < total) {
    const std::size_t wanted = std::min(total - done, piece_bytes);
    const std::size_t moved = move(buffer.data(), done, wanted);
    done += moved;
    if (moved < wanted) break;
  }
  return done / size;
}

std::size_t read_shared(void* data, std::size_t size, std::size_t count, FILE* stream) {
  return in_pieces(size, count, stream, [&](char* buffer, std::size_t offset, std::size_t bytes) {
    const std::size_t moved = EDGEDSM_NEXT(fread_unlocked)(buffer, 1, bytes, stream);
    std::memcpy(static_cast<char*>(data) + offset, buffer, moved);
    return moved;
  });
}

std::size_t write_shared(const void* data, std::size_t size, std::size_t count, FILE* stream) {
  return in_pieces(size, count, stream, [&](char* buffer, std::size_t offset, std::size_t bytes) {
    std::memcpy(buffer, static_cast<const char*>(data) + offset, bytes);
    return EDGEDSM_NEXT(fwrite_unlocked)(buffer, 1, bytes, stream);
  });
}

/// Any argument may be a long shared string, so the text is always made in private memory first.
/// `checks` is _FORTIFY_SOURCE's flag, and `emit(text, bytes)` says whether all of it went.
template <class Emit>
int print(int checks, const char* format, va_list arguments, Emit emit) {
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
  if (bytes < line.size()) return emit(line.data(), bytes) ? length : -1;
  const Buffer buffer(bytes + 1);
  return format_into(buffer.data(), bytes + 1) >= 0 && emit(buffer.data(), bytes) ? length : -1;
}

int print_to(FILE* stream, int checks, const char* format, va_list arguments) {
  return print(checks, format, arguments, [&](const char* text, std::size_t bytes) {
    return EDGEDSM_NEXT(fwrite)(text, 1, bytes, stream) == bytes;
  });
}

int print_to(int file, int checks, const char* format, va_list arguments) {
  return print(checks, format, arguments, [&](const char* text, std::size_t bytes) {
    while (bytes != 0) {
      const ssize_t written = write(file, text, bytes);
      if (written < 0) return false;
      text += written;
      bytes -= written;
    }
    return true;
  });
}

void check_room(std::size_t room, std::size_t size, std::size_t count) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(size, count, &bytes) || bytes > room) __chk_fail();
}

}  // namespace

/// The body of a variadic function whose last named parameter is `format`.
#define PRINT_ARGUMENTS(target, checks)                           \
  va_list arguments;                                              \
  va_start(arguments, format);                                    \
  const int length = print_to(target, checks, format, arguments); \
  va_end(arguments);                                              \
  return length

extern "C" {

size_t fread(void* data, size_t size, size_t count, FILE* stream) {
  return (is_shared(data) ? read_shared : EDGEDSM_NEXT(fread))(data, size, count, stream);
}
size_t fread_unlocked(void* data, size_t size, size_t count, FILE* stream) {
  return (is_shared(data) ? read_shared : EDGEDSM_NEXT(fread_unlocked))(data, size, count, stream);
}
size_t __fread_chk(void* data, size_t room, size_t size, size_t count, FILE* stream) {
  check_room(room, size, count);
  return fread(data, size, count, stream);
}
size_t __fread_unlocked_chk(void* data, size_t room, size_t size, size_t count, FILE* stream) {
  check_room(room, size, count);
  return fread_unlocked(data, size, count, stream);
}

size_t fwrite(const void* data, size_t size, size_t count, FILE* stream) {
  return (is_shared(data) ? write_shared : EDGEDSM_NEXT(fwrite))(data, size, count, stream);
}
size_t fwrite_unlocked(const void* data, size_t size, size_t count, FILE* stream) {
  const auto write = is_shared(data) ? write_shared : EDGEDSM_NEXT(fwrite_unlocked);
  return write(data, size, count, stream);
}
int fputs(const char* line, FILE* stream) { return EDGEDSM_BOUNCE(fputs, text(line), stream); }
int fputs_unlocked(const char* line, FILE* stream) {
  return EDGEDSM_BOUNCE(fputs_unlocked, text(line), stream);
}
int puts(const char* line) { return EDGEDSM_BOUNCE(puts, text(line)); }

int printf(const char* format, ...) { PRINT_ARGUMENTS(stdout, 0); }
int fprintf(FILE* stream, const char* format, ...) { PRINT_ARGUMENTS(stream, 0); }
int dprintf(int file, const char* format, ...) { PRINT_ARGUMENTS(file, 0); }
int __printf_chk(int checks, const char* format, ...) { PRINT_ARGUMENTS(stdout, checks); }
int __fprintf_chk(FILE* stream, int checks, const char* format, ...) {
  PRINT_ARGUMENTS(stream, checks);
}
int __dprintf_chk(int file, int checks, const char* format, ...) { PRINT_ARGUMENTS(file, checks); }

// <stdio.h> defines vprintf inline, and Clang allows no second definition under that name.
int own_vprintf(const char* format, va_list rest) __asm__("vprintf");
int own_vprintf(const char* format, va_list rest) { return print_to(stdout, 0, format, rest); }
int vfprintf(FILE* stream, const char* format, va_list rest) {
  return print_to(stream, 0, format, rest);
}
int vdprintf(int file, const char* format, va_list rest) { return print_to(file, 0, format, rest); }
int __vprintf_chk(int checks, const char* format, va_list rest) {
  return print_to(stdout, checks, format, rest);
}
int __vfprintf_chk(FILE* stream, int checks, const char* format, va_list rest) {
  return print_to(stream, checks, format, rest);
}
int __vdprintf_chk(int file, int checks, const char* format, va_list rest) {
  return print_to(file, checks, format, rest);
}

// A stream is its node's own, so its buffer must be too. C lets the library use one of its own.
int setvbuf(FILE* stream, char* buffer, int mode, size_t bytes) noexcept {
  return EDGEDSM_NEXT(setvbuf)(stream, is_shared(buffer) ? nullptr : buffer, mode, bytes);
}
void setbuffer(FILE* stream, char* buffer, size_t bytes) noexcept {
  setvbuf(stream, buffer, buffer != nullptr ? _IOFBF : _IONBF, bytes);
}
void setbuf(FILE* stream, char* buffer) noexcept { setbuffer(stream, buffer, BUFSIZ); }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
