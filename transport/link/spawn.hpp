// Running the programs that are installed with this library.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace multiedge {

/// The folder above this library's, in a build tree as in an installed one.
std::string installed_prefix();
/// Starts the program at the first word, with `input` as its stdin. Gives 0 or why not.
int spawn(std::vector<std::string> words, std::vector<std::string> environment, int input,
          pid_t& child);
/// The status as `waitpid` gives it; 0 if the program has the kernel reap its children.
int wait_for_end(pid_t child);

}  // namespace multiedge
