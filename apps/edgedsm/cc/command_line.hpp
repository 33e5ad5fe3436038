// As much of a compiler's command line as the wrapper must understand.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace edgedsm::command {

struct CompilerLine {
  /// Where the compiler stops.
  enum class Goal { dependencies, preprocessed, object, library, program };

  /// Throws for an option that lacks its value.
  static CompilerLine parse(std::span<const std::string> words);

  Goal goal = Goal::program;
  /// The positions of the files among the words.
  std::vector<std::size_t> inputs;
  /// Of -iquote and then of -I, in the order in which they are searched.
  std::vector<std::string> include_folders;
  std::string output;
  /// -MD or -MMD, and -MF.
  bool also_dependencies = false;
  std::string dependency_file;
  /// -fPIC or -fpic: its objects may be for a shared library.
  bool position_independent = false;
  /// An option -fsanitize=... whose runtime replaces malloc, if there is one.
  std::string heap_sanitizer;
};

}  // namespace edgedsm::command
