#include "cc/toolchain/assembly.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>
#include <utility>

#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

constexpr std::string_view blanks = " \t\r\f";
constexpr auto nowhere = std::string_view::npos;

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// Removes the name that `text` starts with, and returns it.
std::string_view take_name(std::string_view& text) {
  const auto* end = std::ranges::find_if_not(text, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.' || letter == '$' ||
           letter > 127;
  });
  const std::string_view name(text.begin(), end);
  text = trimmed({end, text.end()});
  return name;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& letter : result) letter = static_cast<char>(std::tolower(letter));
  return result;
}

std::vector<std::string_view> split_operands(std::string_view text) {
  std::vector<std::string_view> operands;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(' || text[at] == '[' || text[at] == '{') ++depth;
    if (text[at] == ')' || text[at] == ']' || text[at] == '}') --depth;
    if (text[at] != ',' || depth != 0) continue;
    operands.push_back(trimmed(text.substr(start, at - start)));
    start = at + 1;
  }
  if (!text.empty()) operands.push_back(trimmed(text.substr(start)));
  return operands;
}

/// Zero if `text` does not begin with one.
std::size_t number_at(std::string_view text) {
  std::size_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

class Rewriter {
 public:
  Rewriter(std::string_view source, const Dialect& dialect, Scope scope)
      : source_(source), dialect_(dialect), scope_(scope), comment_(dialect.comment()) {}

  /// `rest` is what follows the line.
  void add_line(std::string_view line, std::string_view rest) {
    sequel_.source = rest;
    if (is_annotation(line)) {
      read_annotation(line);
    } else if (line.starts_with('#') && !in_comment_) {
      result_ += line;  // it may give the line in the source
      volatile_ = {};
    } else {
      for (const std::string& statement : statements_of(line)) add_statement(statement);
    }
    result_ += '\n';
  }

  std::string finish() { return std::move(result_); }

 private:
  /// With -dP, GCC prints each instruction's RTL before it, in comments.
  bool is_annotation(std::string_view line) {
    const bool comment = line.starts_with(comment_);
    const bool begins = comment && line.substr(comment_.size()).starts_with('(');
    in_annotation_ = begins || (comment && in_annotation_ && line != "#APP" && line != "#NO_APP");
    if (!begins) return in_annotation_;
    atomic_ = false;
    volatile_ = {.number = checked_count_,
                 .has_red_zone = is_link_time_,
                 .source = {std::to_address(line.begin()), std::to_address(source_.end())}};
    return in_annotation_;
  }

  void read_annotation(std::string_view line) {
    // GCC gives every atomic access the alias set -1, which conflicts with all others.
    if (line.find("[-1 ") != nowhere) atomic_ = true;
    constexpr std::string_view store = "(set (mem/v";
    for (std::size_t at = 0; (at = line.find("(mem/v", at)) != nowhere; ++at) {
      const bool stores = line.substr(0, at + std::size("(mem/v") - 1).ends_with(store);
      (stores ? volatile_.stores : volatile_.loads) = true;
    }
    // An access's attributes end as in " S16 A128]", with its bytes and its alignment in bits.
    if (const std::size_t at = line.rfind(" S"); at != nowhere && line.find(" A", at) != nowhere) {
      volatile_.bytes = number_at(line.substr(at + 2));
      volatile_.alignment = number_at(line.substr(line.find(" A", at) + 2)) / 8;
    }
    // The pattern's name comes last. The compiler also calls its own checks of the stack volatile.
    if (line.find("stack_protect") != nowhere || line.find("probe_stack") != nowhere)
      volatile_ = {};
    if (scope_ == Scope::everything && line.find("{*memory_blockage}") != nowhere)
      result_ += in_own_syntax(dialect_.blockage());
  }

  std::string in_own_syntax(const std::string& text) const {
    return intel_.empty() ? text : fmt::format(".att_syntax; {}; {}", text, intel_);
  }

  /// Without comments.
  std::vector<std::string> statements_of(std::string_view line) {
    std::vector<std::string> statements(1);
    bool quoted = false;
    for (std::size_t at = 0; at < line.size(); ++at) {
      const std::string_view rest = line.substr(at);
      if (in_comment_) {
        in_comment_ = !rest.starts_with("*/");
        if (!in_comment_) ++at;
      } else if ((quoted && rest[0] == '\\') || (!quoted && rest[0] == '\'')) {
        const bool escape = !quoted && rest.substr(1).starts_with('\\');
        std::size_t length = escape ? 3 : 2;
        if (!quoted && rest.size() > length && rest[length] == '\'') ++length;
        statements.back() += rest.substr(0, length);
        at += length - 1;
      } else if (!quoted && rest.starts_with("/*")) {
        in_comment_ = true;
        ++at;
      } else if (!quoted && rest.starts_with(comment_)) {
        break;
      } else if (!quoted && rest[0] == ';') {
        statements.emplace_back();
      } else {
        quoted = quoted != (rest[0] == '"');
        statements.back() += rest[0];
      }
    }
    return statements;
  }

  void add_statement(std::string_view text) {
    text = trimmed(text);
    if (text.empty()) return;
    if (!result_.empty() && result_.back() != '\n') result_ += "; ";
    std::string_view rest = text;
    const std::string_view name = take_name(rest);
    if (!name.empty() && rest.starts_with(':')) {
      result_ += fmt::format("{}:", name);
      return add_statement(rest.substr(1));
    }
    const std::string mnemonic = lower_case(name);
    if (mnemonic == "lock") {
      locked_ = true;
      return add_statement(rest);
    }
    const bool locked = std::exchange(locked_, false);
    std::optional<std::string> replacement;
    if (mnemonic.empty() || mnemonic.starts_with('.')) {
      read_directive(mnemonic, text);
      if (mnemonic == ".cfi_startproc" && scope_ == Scope::everything)
        replacement =
            fmt::format("{}; .cfi_escape {}", text, fmt::join(rewritten::function_mark, ","));
    } else {
      replacement = replace({mnemonic, split_operands(rest), locked, atomic_, intel_});
    }
    if (!replacement && locked) result_ += "lock; ";
    result_ += replacement ? *replacement : text;
  }

  void read_directive(std::string_view name, std::string_view text) {
    if (name == ".file" && text.ends_with("\"<artificial>\"")) is_link_time_ = true;
    if (name == ".cfi_startproc") sequel_.has_frame_pointer = false;
    if (name == ".cfi_def_cfa_register") sequel_.has_frame_pointer = true;
    if (name == ".intel_syntax") intel_ = text;
    if (name == ".att_syntax") intel_.clear();
  }

  std::optional<std::string> replace(const Statement& statement) {
    std::optional<std::string> replacement;
    if (scope_ == Scope::everything) replacement = distributed(statement);
    if (!replacement && !statement.locked && (volatile_.loads || volatile_.stores))
      replacement = dialect_.checked(statement, volatile_);
    if (!replacement) return replacement;
    if (volatile_.loads || volatile_.stores) ++checked_count_;
    volatile_ = {};
    return replacement;
  }

  std::optional<std::string> distributed(const Statement& statement) {
    atomic_ = false;
    if (intel_.empty()) {
      const std::optional<std::string> combined = dialect_.combine(statement, sequel_);
      return combined ? combined : dialect_.replace(statement);
    }
    if (!statement.atomic) return std::nullopt;
    throw std::invalid_argument("--distribute cannot read Intel's syntax: leave out -masm=intel");
  }

  std::string_view source_;
  const Dialect& dialect_;
  Scope scope_;
  std::string_view comment_;
  Sequel sequel_{.comment = comment_};
  std::string result_;
  /// The directive that chose Intel's syntax, while that is in force.
  std::string intel_;
  /// The file is from -flto, so its functions keep the options that they were first compiled with.
  bool is_link_time_ = false;
  bool in_comment_ = false;
  bool in_annotation_ = false;
  /// It is about the next instruction that has an operand in memory.
  VolatileUse volatile_;
  std::size_t checked_count_ = 0;
  // These two are about the next instruction.
  bool atomic_ = false;
  bool locked_ = false;
};

}  // namespace

std::size_t VolatileUse::range() const {
  return (2 * number + (stores ? 1 : 0)) % rewritten::unused_range;
}

std::vector<std::ptrdiff_t> VolatileUse::further_words() const {
  constexpr std::size_t widest_bytes = 64;
  const std::size_t size = std::min(bytes, widest_bytes);
  std::vector<std::ptrdiff_t> offsets;
  for (std::size_t at = 8; at < size; at += 8) offsets.push_back(static_cast<std::ptrdiff_t>(at));
  if (alignment < std::min<std::size_t>(size, 8))
    offsets.push_back(static_cast<std::ptrdiff_t>(size) - 1);
  return offsets;
}

std::vector<Statement> Sequel::statements() const {
  constexpr std::size_t most_statements = 32;
  std::vector<Statement> found;
  for (std::string_view text = source; !text.empty() && found.size() < most_statements;) {
    std::string_view line = take_line(text);
    if (line == "#APP" || line.find("(mem/v") != nowhere || line.find("[-1 ") != nowhere) break;
    line = trimmed(line.substr(0, line.find(comment)));
    if (line.find(';') != nowhere) break;
    const std::string_view name = take_name(line);
    if (name.empty() || line == ":" || name == ".loc" || name == ".p2align") continue;
    if (name.starts_with('.')) break;
    found.push_back({lower_case(name), split_operands(line)});
    if (name.starts_with("call")) break;
  }
  return found;
}

std::string Statement::text() const {
  return fmt::format("{}{} {}", locked ? "lock " : "", mnemonic, fmt::join(operands, ", "));
}

std::string rewrite(std::string_view source, const Dialect& dialect, Scope scope) {
  Rewriter rewriter(source, dialect, scope);
  while (!source.empty()) {
    const std::string_view line = take_line(source);
    rewriter.add_line(line, source);
  }
  return dialect.allow_for_growth(rewriter.finish());
}

}  // namespace edgedsm::toolchain
