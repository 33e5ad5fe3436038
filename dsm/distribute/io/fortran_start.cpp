// libgfortran's start-up installs signal handlers that print a backtrace. The runtime prints its
// own and needs SIGQUIT. It also neither moves homes nor looks for deadlock in a program that has
// handlers.
#include <vector>

#include "linux/next_symbol.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" void _gfortran_set_options(int count, int* options) {
  constexpr int backtrace_option = 3;
  std::vector<int> ours(options, options + count);
  if (count > backtrace_option) ours[backtrace_option] = 0;
  EDGEDSM_NEXT(_gfortran_set_options)(count, ours.data());
}
