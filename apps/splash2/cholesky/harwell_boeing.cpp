// The Harwell-Boeing reader.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "pattern.hpp"

namespace splash::cholesky {
namespace {

/// Takes the first word off `line`. It is empty if there is none.
std::string_view take_word(std::string_view& line) {
  line = trimmed(line);
  const std::string_view word = line.substr(0, line.find_first_of(" \t"));
  line.remove_prefix(word.size());
  return word;
}

/// Takes the first Fortran format, such as `(16I5)`, off `line`, and returns its fields' width.
std::size_t take_format(const TextReader& reader, std::string_view& line, std::string_view what) {
  line = trimmed(line);
  const std::size_t letter = line.find_first_of("Ii");
  const std::size_t end = line.find(')');
  if (!line.starts_with('(') || end == std::string_view::npos || letter > end) {
    reader.fail(fmt::format("expected the format of the {}, such as (16I5), not {}", what,
                            splash::quoted(line)));
  }
  const std::string_view width = line.substr(letter + 1, end - letter - 1);
  line.remove_prefix(end + 1);
  return reader.integer_from(width, "the width in a format", 1, 80);
}

/// Right-aligned numbers of one width. They touch when they fill it, so a word that is too long is
/// cut from its right end; this way the amount of space between fields never matters.
class Fields {
 public:
  Fields(TextReader& reader, std::size_t width, std::string_view what)
      : reader_(reader), width_(width), what_(what) {}

  Index next(std::int64_t least, std::int64_t most) {
    if (word_.empty()) word_ = take_word(line_);
    while (word_.empty()) {
      line_ = reader_.require_line(what_);
      word_ = take_word(line_);
    }
    const std::string_view field = word_.substr(0, (word_.size() - 1) % width_ + 1);
    word_.remove_prefix(field.size());
    return static_cast<Index>(reader_.integer_from(field, what_, least, most));
  }
  bool line_is_used_up() const { return word_.empty() && trimmed(line_).empty(); }

 private:
  TextReader& reader_;
  std::size_t width_;
  std::string_view what_;
  std::string_view line_;
  std::string_view word_;
};

struct Header {
  Index order;
  Index entries;
  std::size_t pointer_width;
  std::size_t index_width;
};

/// Returns the number of lines of right sides. The other counts follow from the matrix's size.
std::int64_t read_line_counts(TextReader& reader) {
  std::string_view line = reader.require_line("the title");
  if (line.starts_with("%%MatrixMarket")) {
    reader.fail("this is a Matrix Market file: convert it to Harwell-Boeing format");
  }
  const auto starts_with_letter = [](std::string_view text) {
    return !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0;
  };
  // If the matrix's type comes next, the title was blank and this line holds the counts.
  const bool counts_first = line.find_first_not_of("0123456789 \t") == std::string_view::npos;
  if (!counts_first || !starts_with_letter(reader.peek_token().value_or(""))) {
    line = reader.require_line("the line counts");
  }
  for (int count = 0; count < 4; ++count) {
    reader.integer_from(take_word(line), "each of the header's line counts", 0, INT32_MAX);
  }
  const std::string_view last = take_word(line);
  return last.empty() ? 0 : reader.integer_from(last, "the right sides' line count", 0, INT32_MAX);
}

Header read_header(TextReader& reader) {
  const bool has_right_sides = read_line_counts(reader) > 0;
  std::string_view line = reader.require_line("the matrix's type and size");
  const std::string_view type = take_word(line);
  if (!equals_ignoring_case(type, "PSA") && !equals_ignoring_case(type, "RSA")) {
    reader.fail(fmt::format("the matrix's type must be PSA or RSA (symmetric, assembled), not {}",
                            splash::quoted(type)));
  }
  Header header{};
  const std::int64_t order =
      reader.integer_from(take_word(line), "the number of rows", 1, most_columns);
  reader.integer_from(take_word(line), "the number of columns", order, order);
  header.order = static_cast<Index>(order);
  header.entries = static_cast<Index>(
      reader.integer_from(take_word(line), "the number of entries", order,
                          std::min<std::int64_t>(order * (order + 1) / 2, most_entries)));

  line = reader.require_line("the formats");
  header.pointer_width = take_format(reader, line, "column pointers");
  header.index_width = take_format(reader, line, "row indices");
  if (has_right_sides) reader.require_line("the right sides' type");
  return header;
}

/// The vector grows only as numbers are read, so a false header cannot claim much memory.
std::vector<Index> read_column_starts(TextReader& reader, const Header& header) {
  Fields fields(reader, header.pointer_width, "a column pointer");
  std::vector<Index> starts{fields.next(1, 1) - 1};
  for (Index column = 1; column <= header.order; ++column) {
    // Every column holds its diagonal, and the last pointer follows the last entry.
    const Index most = header.entries + 1 - (header.order - column);
    starts.push_back(fields.next(column == header.order ? most : starts.back() + 2, most) - 1);
  }
  if (!fields.line_is_used_up()) reader.fail("more column pointers than the header promises");
  return starts;
}

}  // namespace

Pattern read_harwell_boeing(TextReader& reader) {
  const Header header = read_header(reader);
  Pattern pattern{.starts = read_column_starts(reader, header)};
  Fields fields(reader, header.index_width, "a row index");
  std::vector<Index> last_column_of_row(header.order, none);
  for (Index column = 0; column < header.order; ++column) {
    while (std::ssize(pattern.items) < pattern.starts[column + 1]) {
      const Index row = fields.next(1, header.order) - 1;
      if (row < column || last_column_of_row[row] == column) {
        reader.fail(fmt::format("row {} of column {} {}", row + 1, column + 1,
                                row < column ? "is above the diagonal" : "is given twice"));
      }
      last_column_of_row[row] = column;
      pattern.items.push_back(row);
    }
    if (last_column_of_row[column] != column) {
      reader.fail(fmt::format("column {} has no diagonal entry", column + 1));
    }
    std::sort(pattern.items.begin() + pattern.starts[column], pattern.items.end());
  }
  if (!fields.line_is_used_up()) reader.fail("more row indices than the header promises");
  return pattern;
}

}  // namespace splash::cholesky
