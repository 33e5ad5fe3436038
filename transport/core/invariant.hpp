// Rules that the transport relies on. They are cheap, so they are checked in every build.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <string_view>

namespace multiedge {

/// It may run in a fault handler, so it uses neither stdio nor the heap.
[[noreturn, gnu::cold]] inline void break_invariant(std::string_view rule) {
  using namespace std::string_view_literals;
  for (const std::string_view part :
       {"multiedge: a bug has broken the rule that "sv, rule, "\n"sv}) {
    if (write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  std::abort();
}

inline void invariant(bool holds, std::string_view rule) {
  if (!holds) break_invariant(rule);
}

}  // namespace multiedge
