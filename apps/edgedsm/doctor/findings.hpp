// What the doctor has found on one host, as the user reads it.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace edgedsm::command {

class Findings {
 public:
  void ok(std::string_view subject, std::string_view fact) { add("ok", subject, fact); }
  /// Jobs run, but lack something or are slower.
  void warn(std::string_view subject, std::string_view fact, std::string_view cure) {
    add("warn", subject, fact);
    if (!cure.empty()) add("", "", fmt::format("cure: {}", cure));
  }
  /// The job that was asked about cannot run. An empty `cure` means that `fact` has it.
  void fail(std::string_view subject, std::string_view fact, std::string_view cure = {}) {
    add(failure_mark, subject, fact);
    if (!cure.empty()) add("", "", fmt::format("cure: {}", cure));
  }

  const std::string& text() const { return text_; }
  static bool shows_failure(std::string_view text) {
    return fmt::format("\n{}", text).find(fmt::format("\n  {}", failure_mark)) != std::string::npos;
  }

 private:
  static constexpr std::string_view failure_mark = "FAIL";

  void add(std::string_view mark, std::string_view subject, std::string_view fact) {
    text_ += fmt::format("  {:<5} {:<14} {}\n", mark, subject, fact);
  }

  std::string text_;
};

}  // namespace edgedsm::command
