// A test program is a table of cases; its first argument names the one to run.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <string_view>

#include "edgedsm/edgedsm.hpp"

struct Case {
  std::string_view name;
  void (*run)();
};

inline void expect(long found, long expected, const char* what) {
  if (found == expected) return;
  std::printf("node %d: %s is %ld, not %ld\n", edsm_node(), what, found, expected);
  std::exit(1);
}

/// Runs `body` on the last worker only, which is never on node 0 if there are two nodes.
template <class Body>
void on_last_worker(Body body) {
  edgedsm::run(edsm_slots(), [body](int worker) {
    if (worker == edsm_slots() - 1) body();
  });
}

inline int run_case(int argc, char** argv, std::initializer_list<Case> cases) {
  for (const Case& known : cases) {
    if (argc != 2 || known.name != argv[1]) continue;
    known.run();
    std::puts("done");
    return 0;
  }
  std::puts("no such case");
  return 2;
}
