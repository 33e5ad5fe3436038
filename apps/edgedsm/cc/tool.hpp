// Runs m4 or a compiler. No shell is involved.
#pragma once

#include <string>
#include <vector>

namespace edgedsm::command {

struct Tool {
  std::vector<std::string> words;
  /// What to tell a user who does not have it.
  std::string advice;
  /// Its working folder and the file for its standard output; empty for the command's own.
  std::string folder;
  std::string output;
  /// The same for its standard error.
  std::string errors;

  /// Gives its exit status. An interrupt ends the tool but not the caller, which can then tidy up.
  int run() const;
};

}  // namespace edgedsm::command
