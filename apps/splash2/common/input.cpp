#include "input.hpp"

#include <fmt/core.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <memory>
#include <utility>

namespace splash {
namespace {

constexpr std::string_view white_space = " \t\n\r\f\v";
constexpr std::size_t nowhere = std::string_view::npos;

/// In UTF-8, from the encoding that a byte order mark names. With no mark, ICU reads UTF-8.
std::string decoded(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(
      bytes.data(), static_cast<std::int32_t>(bytes.size()), nullptr, &status);
  std::string text;
  icu::UnicodeString(bytes.data(), static_cast<std::int32_t>(bytes.size()), encoding)
      .toUTF8String(text);
  return text;
}

/// Drops the byte order mark and DOS's end mark, and makes line ends and no-break spaces plain.
std::string normalised(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.ends_with('\x1A')) text.remove_suffix(1);
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const bool line_end = text.front() == '\r';
    const bool no_break_space = text.starts_with("\xC2\xA0");
    plain += line_end ? '\n' : no_break_space ? ' ' : text.front();
    text.remove_prefix(no_break_space || text.starts_with("\r\n") ? 2 : 1);
  }
  return plain;
}

template <class Number>
std::optional<Number> parse(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(white_space), text.size()));
  return text.substr(0, text.find_last_not_of(white_space) + 1);
}

bool equals_ignoring_case(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](unsigned char one, unsigned char other) {
                      return std::tolower(one) == std::tolower(other);
                    });
}

std::string quoted(std::string_view text) {
  constexpr std::size_t most_shown = 40;
  std::string shown = "'";
  for (const unsigned char byte : text.substr(0, most_shown)) {
    shown += std::isprint(byte) ? std::string(1, byte) : fmt::format("\\x{:02x}", byte);
  }
  return shown + (text.size() > most_shown ? "...'" : "'");
}

std::int64_t to_integer(std::string_view text, std::string_view what, std::int64_t least,
                        std::int64_t most) {
  text = trimmed(text);
  const auto value = parse<std::int64_t>(text);
  if (value && *value >= least && *value <= most) return *value;
  throw InputError(least == most ? fmt::format("{} must be {}, not {}", what, least, quoted(text))
                                 : fmt::format("{} must be a whole number from {} to {}, not {}",
                                               what, least, most, quoted(text)));
}

double to_real(std::string_view text, std::string_view what, double least, double most) {
  text = trimmed(text);
  std::string spelled(text);
  std::replace_if(
      spelled.begin(), spelled.end(), [](char letter) { return letter == 'd' || letter == 'D'; },
      'e');
  const auto value = parse<double>(spelled);
  if (value && std::isfinite(*value) && *value >= least && *value <= most) return *value;
  const bool unbounded = least <= -TextReader::any_real && most >= TextReader::any_real;
  throw InputError(fmt::format(
      "{} must be a {}, not {}{}", what,
      unbounded ? "finite number" : fmt::format("number from {} to {}", least, most), quoted(text),
      text.find(',') == nowhere ? "" : " (write decimals with a point, and no commas)"));
}

TextReader TextReader::open(const std::string& path, std::size_t most_bytes) {
  const bool standard_input = path == "-";
  const std::string name = standard_input ? "standard input" : path;
  const auto close = [](std::FILE* file) {
    if (file != stdin) std::fclose(file);
  };
  const std::unique_ptr<std::FILE, decltype(close)> file(
      standard_input ? stdin : std::fopen(path.c_str(), "rb"), close);
  if (!file) throw InputError(fmt::format("{}: {}", name, std::strerror(errno)));

  std::string bytes;
  char chunk[1 << 16];
  while (const std::size_t count = std::fread(chunk, 1, sizeof chunk, file.get())) {
    if (count > most_bytes - bytes.size()) {
      throw InputError(fmt::format("{}: larger than the limit of {} bytes", name, most_bytes));
    }
    bytes.append(chunk, count);
    // No encoding has four zero bytes in a row: the constructor refuses this, so read no more.
    if (std::string_view(chunk, count).find({"\0\0\0\0", 4}) != nowhere) break;
  }
  if (std::ferror(file.get())) throw InputError(fmt::format("{}: {}", name, std::strerror(errno)));
  return {bytes, name};
}

TextReader::TextReader(std::string_view bytes, std::string name) : name_(std::move(name)) {
  if (bytes.starts_with("\x1F\x8B")) fail("this is compressed with gzip: unpack it first");
  text_ = normalised(decoded(bytes));
  if (const std::size_t zero = text_.find('\0'); zero != nowhere) {
    last_item_ = zero;
    fail("this is neither UTF-8 nor UTF-16 with a byte order mark: it holds a zero byte");
  }
}

std::optional<std::string_view> TextReader::line() {
  if (position_ == text_.size()) return std::nullopt;
  const std::size_t end = std::min(text_.find('\n', position_), text_.size());
  last_item_ = std::exchange(position_, std::min(end + 1, text_.size()));
  return std::string_view(text_).substr(last_item_, end - last_item_);
}

std::optional<std::string_view> TextReader::nonblank_line() {
  auto next = line();
  while (next && trimmed(*next).empty()) next = line();
  return next;
}

std::optional<std::string_view> TextReader::peek_token() const {
  const std::size_t begin = text_.find_first_not_of(white_space, position_);
  if (begin == nowhere) return std::nullopt;
  return std::string_view(text_).substr(begin, text_.find_first_of(white_space, begin) - begin);
}

std::optional<std::string_view> TextReader::token() {
  const auto next = peek_token();
  if (next) {
    last_item_ = next->data() - text_.data();
    position_ = last_item_ + next->size();
  }
  return next;
}

bool TextReader::skip_past(char mark) {
  const std::size_t found = text_.find(mark, position_);
  if (found == nowhere) return false;
  last_item_ = found;
  position_ = found + 1;
  return true;
}

std::string_view TextReader::require_line(std::string_view what) {
  const auto next = nonblank_line();
  if (!next) fail_at_end(what);
  return *next;
}

std::string_view TextReader::word(std::string_view what) {
  const auto next = token();
  if (!next) fail_at_end(what);
  return *next;
}

std::int64_t TextReader::integer(std::string_view what, std::int64_t least, std::int64_t most) {
  return integer_from(word(what), what, least, most);
}

double TextReader::real(std::string_view what, double least, double most) {
  return real_from(word(what), what, least, most);
}

std::int64_t TextReader::integer_from(std::string_view field, std::string_view what,
                                      std::int64_t least, std::int64_t most) const {
  try {
    return to_integer(field, what, least, most);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

double TextReader::real_from(std::string_view field, std::string_view what, double least,
                             double most) const {
  try {
    return to_real(field, what, least, most);
  } catch (const InputError& error) {
    fail(error.what());
  }
}

int TextReader::workers_from(std::string_view field, int most) const {
  if (equals_ignoring_case(trimmed(field), "NUMPROCS")) return 0;
  return static_cast<int>(integer_from(field, "the number of workers", 1, most));
}

std::size_t TextReader::line_number() const {
  return 1 + std::count(text_.begin(), text_.begin() + last_item_, '\n');
}

void TextReader::fail(std::string_view message) const {
  throw InputError(fmt::format("{}:{}: {}", name_, line_number(), message));
}

void TextReader::fail_at_end(std::string_view what) const {
  fail(fmt::format("the input ends where {} should be", what));
}

}  // namespace splash
