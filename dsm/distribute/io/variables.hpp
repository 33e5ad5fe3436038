// The C library's variables, such as `stdout`, `environ` and `optind`.
//
// Each node's C library has its own, which the runtime uses too and which therefore stay private.
// In a job of several nodes, the program's references are bound to shared cells instead. Around a
// call that uses a variable, node 0 copies between the cell and its C library.
#pragma once

#include <cstdio>
#include <string_view>

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Where the program finds the variable, or null if there is no cell for that name.
void* cell_for_import(std::string_view name);

/// What the calling code means by these names.
FILE* program_stdin();
FILE* program_stdout();
char**& program_environ();

/// On node 0, on a private stack. While one lives, the C library sees what the program has put in
/// its variables. At the end the program sees what the C library has put there.
class ProgramsVariables {
 public:
  ProgramsVariables();
  ~ProgramsVariables();
  ProgramsVariables(const ProgramsVariables&) = delete;
  ProgramsVariables& operator=(const ProgramsVariables&) = delete;

 private:
  bool lends_stderr_ = false;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
