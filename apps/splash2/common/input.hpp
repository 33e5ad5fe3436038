// Text input: lines, tokens and checked numbers, with errors that name the file and line.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

#include "input_error.hpp"

namespace splash {

/// Without leading and trailing white space.
std::string_view trimmed(std::string_view text);
bool equals_ignoring_case(std::string_view left, std::string_view right);
/// In quotes, cut short and with unprintable bytes escaped: safe to put in a message.
std::string quoted(std::string_view text);

/// `text` as a number from `least` to `most`, or an `InputError` that names `what`. Surrounding
/// space and a leading `+` are allowed. A real is finite, and may have a Fortran exponent (`1D-3`).
std::int64_t to_integer(std::string_view text, std::string_view what, std::int64_t least,
                        std::int64_t most);
double to_real(std::string_view text, std::string_view what, double least, double most);

/// A whole text, held in private memory, and a position in it. UTF-8, UTF-16 with its byte order
/// mark, and any line ending read alike. Returned views live as long as the reader.
class TextReader {
 public:
  static constexpr std::size_t default_most_bytes = std::size_t{256} << 20;
  static constexpr double any_real = std::numeric_limits<double>::max();

  /// Reads the file at `path` to its end; `-` is standard input.
  static TextReader open(const std::string& path, std::size_t most_bytes = default_most_bytes);
  /// Reads `bytes`, which are copied, as a file called `name`.
  TextReader(std::string_view bytes, std::string name);

  /// The rest of the current line, or else the next line, untrimmed and possibly blank.
  std::optional<std::string_view> line();
  /// The same, but skipping blank lines.
  std::optional<std::string_view> nonblank_line();
  /// The next run of characters other than white space, on whichever line it is.
  std::optional<std::string_view> token();
  std::optional<std::string_view> peek_token() const;
  /// Whether nothing but white space is left.
  bool at_end() const { return !peek_token(); }
  /// Skips past the next `mark`. Returns false, having moved nowhere, if there is none.
  bool skip_past(char mark);

  // These fail at the end of the text. `what` names the expected item: "the number of bodies".
  std::string_view require_line(std::string_view what);  ///< not blank
  std::string_view word(std::string_view what);
  std::int64_t integer(std::string_view what, std::int64_t least, std::int64_t most);
  double real(std::string_view what, double least = -any_real, double most = any_real);

  // The same checks for a field that the caller has cut from the current line.
  std::int64_t integer_from(std::string_view field, std::string_view what, std::int64_t least,
                            std::int64_t most) const;
  double real_from(std::string_view field, std::string_view what, double least = -any_real,
                   double most = any_real) const;
  /// A count of workers up to `most`, or 0 for NUMPROCS, which the suites' templates hold there.
  int workers_from(std::string_view field, int most) const;

  /// Throws an `InputError` that reads `name:line: message`.
  [[noreturn]] void fail(std::string_view message) const;

  const std::string& name() const { return name_; }
  /// The line of the last thing read, from 1.
  std::size_t line_number() const;
  /// An upper bound on how many items can follow: check a count against it before allocating.
  std::size_t bytes_left() const { return text_.size() - position_; }

 private:
  [[noreturn]] void fail_at_end(std::string_view what) const;

  std::string name_;
  std::string text_;
  std::size_t position_ = 0;
  std::size_t last_item_ = 0;
};

}  // namespace splash
