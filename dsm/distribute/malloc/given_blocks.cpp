// The C library's calls that allocate a block and give it to the program, which may pass it on.
#include <cstdarg>
#include <cstdio>
#include <cstring>
#include <cwchar>

#include "linux/next_symbol.hpp"
#include "malloc/callers.hpp"
#include "malloc/shared_blocks.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" int __vasprintf_chk(char** text, int level, const char* format,
                               va_list arguments) noexcept;

namespace edgedsm::distribute {
namespace {

/// The copy ends with a zero.
template <class Character>
Character* copy_of(const void* caller, const Character* text, std::size_t length) {
  const std::size_t bytes = (length + 1) * sizeof(Character);
  auto* const copy = static_cast<Character*>(wants_shared(caller) ? allocate_shared(bytes)
                                                                  : private_allocate(bytes));
  if (copy == nullptr) return nullptr;
  *std::copy_n(text, length, copy) = 0;
  return copy;
}

int print_to_block(const void* caller, char** text, int level, const char* format,
                   va_list arguments) {
  const int length = EDGEDSM_NEXT(__vasprintf_chk)(text, level, format, arguments);
  if (length < 0 || !wants_shared(caller)) return length;
  std::free(std::exchange(*text, copy_of(caller, *text, length)));
  return *text != nullptr ? length : -1;
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm::distribute;

extern "C" {

char* strdup(const char* text) noexcept {
  return copy_of(__builtin_return_address(0), text, std::strlen(text));
}

char* strndup(const char* text, std::size_t most) noexcept {
  return copy_of(__builtin_return_address(0), text, strnlen(text, most));
}

wchar_t* wcsdup(const wchar_t* text) noexcept {
  return copy_of(__builtin_return_address(0), text, std::wcslen(text));
}

int __vasprintf_chk(char** text, int level, const char* format, va_list arguments) noexcept {
  return print_to_block(__builtin_return_address(0), text, level, format, arguments);
}

int vasprintf(char** text, const char* format, va_list arguments) noexcept {
  return print_to_block(__builtin_return_address(0), text, 0, format, arguments);
}

int __asprintf_chk(char** text, int level, const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  const int length = print_to_block(__builtin_return_address(0), text, level, format, arguments);
  va_end(arguments);
  return length;
}

int asprintf(char** text, const char* format, ...) noexcept {
  va_list arguments;
  va_start(arguments, format);
  const int length = print_to_block(__builtin_return_address(0), text, 0, format, arguments);
  va_end(arguments);
  return length;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
