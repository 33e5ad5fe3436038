// The command line. The originals' spelling (`-m22`, `-bf 0.1`, `-st`) fits no parser library.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "harness.hpp"
#include "input.hpp"

namespace splash {

struct Flag {
  std::string name;
  /// What stands for the value in the help; empty if the flag takes none.
  std::string form;
  std::string help;
  std::function<void(std::string_view)> set;

  bool is_long() const { return name.starts_with("--"); }
  bool begins(std::string_view word) const {
    return is_long() ? word == name || word.starts_with(name + "=") : word.starts_with(name);
  }
};

namespace {

Size size_named(std::string_view name) {
  if (equals_ignoring_case(name, "test")) return Size::test;
  if (equals_ignoring_case(name, "bench")) return Size::bench;
  if (equals_ignoring_case(name, "paper")) return Size::paper;
  throw InputError(
      fmt::format("--size must be test, bench or paper, not {}", splash::quoted(name)));
}

}  // namespace

struct Options::State {
  std::string program;
  std::string summary;
  std::vector<std::string> words;
  std::vector<Flag> flags;
  Size size = Size::original;
  std::int64_t workers = 0;
  bool verify = false;
  std::optional<std::int64_t> stale_page;

  void declare_common_flags(std::string_view usage);
  const Flag* longest_match(std::string_view word) const;
  /// Applies the flags in `words[at]`. Returns the place of the last word that they used.
  std::size_t apply(std::size_t at) const;
  [[noreturn]] void print_help(std::string_view usage) const;
};

void Options::State::declare_common_flags(std::string_view usage) {
  const auto help = [this, usage](std::string_view) { print_help(usage); };
  flags.insert(
      flags.end(),
      {{"-p", "N", "workers [as the input says, or else all that the job has]",
        [this](std::string_view text) { workers = to_integer(text, "-p", 1, max_workers); }},
       {"--size", "SIZE", "test, bench or paper: a ready-made problem, which flags may then change",
        [](std::string_view) { /* the constructor has read it */ }},
       {"--verify", "", "check the result independently, after the timed part",
        [this](std::string_view) { verify = true; }},
       {"--corrupt", "N", "make the result's N-th page stale, and see the check fail",
        [this](std::string_view text) {
          stale_page = to_integer(text, "--corrupt", 0, INT64_MAX);
          verify = true;
        }},
       {"-h", "", "print this help", help},
       {"--help", "", "the same", help}});
}

const Flag* Options::State::longest_match(std::string_view word) const {
  const Flag* best = nullptr;
  for (const Flag& flag : flags) {
    if (flag.begins(word) && (!best || flag.name.size() > best->name.size())) best = &flag;
  }
  return best;
}

std::size_t Options::State::apply(std::size_t at) const {
  std::string word = words[at];
  while (const Flag* flag = longest_match(word)) {
    const std::string rest = word.substr(flag->name.size());
    if (!flag->form.empty()) {
      if (rest.empty() && ++at == words.size()) {
        throw InputError(fmt::format("{} needs a value: {}", flag->name, flag->help));
      }
      flag->set(rest.empty() ? words[at] : rest.substr(flag->is_long() ? 1 : 0));
      return at;
    }
    // As with getopt, one-letter toggles may be run together.
    if (!rest.empty() && flag->name.size() > 2) break;
    flag->set({});
    if (rest.empty()) return at;
    word.replace(1, 1, "");
  }
  throw InputError(
      fmt::format("unknown option {}; -h lists the options", splash::quoted(words[at])));
}

void Options::State::print_help(std::string_view usage) const {
  fmt::print("Usage: {} [options]{}{}\n{}\n\n", program, usage.empty() ? "" : " ", usage, summary);
  for (const Flag& flag : flags)
    fmt::print("  {:<14} {}\n", flag.name + " " + flag.form, flag.help);
  std::exit(0);
}

Options::Options(int argc, char** argv, std::string_view summary)
    : state_(std::make_unique<State>()) {
  const std::string_view path = argv[0];
  state_->program = path.substr(path.rfind('/') + 1);
  state_->summary = summary;
  state_->words.assign(argv + 1, argv + argc);
  const auto& words = state_->words;
  for (std::size_t at = 0; at < words.size() && words[at] != "--"; ++at) {
    if (words[at] == "--size" && at + 1 < words.size()) state_->size = size_named(words[at + 1]);
    if (words[at].starts_with("--size=")) state_->size = size_named(words[at].substr(7));
  }
}

Options::~Options() = default;

void Options::integer(std::string_view flag, std::int64_t& value, std::int64_t least,
                      std::int64_t most, std::string_view help) {
  state_->flags.push_back({std::string(flag), "N", fmt::format("{} [{}]", help, value),
                           [&value, name = std::string(flag), least, most](std::string_view text) {
                             value = to_integer(text, name, least, most);
                           }});
}

void Options::real(std::string_view flag, double& value, double least, double most,
                   std::string_view help) {
  state_->flags.push_back({std::string(flag), "X", fmt::format("{} [{}]", help, value),
                           [&value, name = std::string(flag), least, most](std::string_view text) {
                             value = to_real(text, name, least, most);
                           }});
}

void Options::text(std::string_view flag, std::string& value, std::string_view help) {
  state_->flags.push_back({std::string(flag), "TEXT",
                           value.empty() ? std::string(help) : fmt::format("{} [{}]", help, value),
                           [&value](std::string_view text) { value = text; }});
}

void Options::toggle(std::string_view flag, bool& value, std::string_view help) {
  state_->flags.push_back(
      {std::string(flag), "", std::string(help), [&value](std::string_view) { value = true; }});
}

std::vector<std::string> Options::parse(std::size_t most_arguments, std::string_view usage) {
  state_->declare_common_flags(usage);
  std::vector<std::string> arguments;
  bool flags_ended = false;
  for (std::size_t at = 0; at < state_->words.size(); ++at) {
    const std::string& word = state_->words[at];
    if (flags_ended || word.size() < 2 || word[0] != '-') {
      arguments.push_back(word);
    } else if (word == "--") {
      flags_ended = true;
    } else {
      at = state_->apply(at);
    }
  }
  if (arguments.size() > most_arguments) {
    throw InputError(fmt::format("unexpected argument {}; -h shows the usage",
                                 splash::quoted(arguments[most_arguments])));
  }
  return arguments;
}

Size Options::size() const { return state_->size; }
bool Options::verify() const { return state_->verify; }
bool Options::corrupt() const { return state_->stale_page.has_value(); }

int Options::workers(int from_input) const {
  if (state_->workers > 0) return static_cast<int>(state_->workers);
  const int count = from_input > 0 ? from_input : edsm_slots();
  if (count > max_workers) {
    throw InputError(fmt::format("{} workers are too many: use 1 to {}", count, max_workers));
  }
  return count;
}

void Options::corrupt_if_asked(std::span<std::byte> result,
                               std::span<const std::byte> earlier) const {
  if (!corrupt()) return;
  const std::vector<std::byte> zeros(page_bytes);
  const auto before = [&](std::size_t offset) {
    return earlier.empty() ? zeros.data() : earlier.data() + offset;
  };
  if (!earlier.empty() && earlier.size() < result.size()) result = result.first(earlier.size());

  std::vector<std::pair<std::size_t, std::size_t>> changed;  // offset and length
  for (std::size_t offset = 0; offset < result.size();) {
    // Counted from the result's start, so that the choice does not depend on where it lies.
    const std::size_t length = std::min(page_bytes, result.size() - offset);
    if (std::memcmp(&result[offset], before(offset), length) != 0) {
      changed.emplace_back(offset, length);
    }
    offset += length;
  }
  if (changed.empty()) throw InputError("--corrupt: the run changed no page of the result");
  const std::size_t chosen = *state_->stale_page % changed.size();
  const auto [offset, length] = changed[chosen];
  std::memcpy(&result[offset], before(offset), length);
  fmt::print("Made page {} of {} stale\n", chosen, changed.size());
}

}  // namespace splash
