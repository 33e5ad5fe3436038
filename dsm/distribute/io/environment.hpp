// The program's environment is the shared list that its `environ` points to. Node 0's C library
// gets a private copy, since it hands the list to the kernel and the runtime reads it too.
#pragma once

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

// All of these run on node 0, on a private stack.

/// A shared copy of the C library's environment.
char** shared_environment();
/// Gives the C library the program's environment as it is now.
void adopt_environment();
/// It is never freed, and equal strings share one. Null for null.
char* private_copy(const char* text);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
