/* A test program is a table of cases. Its arguments name those to run. */
#pragma once

#include <edgedsm/edgedsm.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(holds) check(holds, #holds, __LINE__)

static inline void check(int holds, const char* what, int line) {
  if (holds) return;
  printf("node %d, line %d: not so: %s\n", edsm_node(), line, what);
  exit(1);
}

/* Sets of nodes. */
static inline unsigned this_node(void) { return 1U << edsm_node(); }
static inline unsigned all_nodes(void) { return (1U << edsm_nodes()) - 1; }

/* Adds this node to the set, and returns when every node is in it. Work that calls this ends only
 * if every node gets some, however the threads are scheduled. */
static inline void meet_all_nodes(unsigned* nodes) {
  __atomic_fetch_or(nodes, this_node(), __ATOMIC_SEQ_CST);
  while (__atomic_load_n(nodes, __ATOMIC_SEQ_CST) != all_nodes()) usleep(200);
}

static inline void await_flag(int* flag) {
  while (!__atomic_load_n(flag, __ATOMIC_SEQ_CST)) usleep(200);
}
static inline void raise_flag(int* flag) { __atomic_store_n(flag, 1, __ATOMIC_SEQ_CST); }

struct Case {
  const char* name;
  void (*run)(void);
};
#define CASE(name) {#name, name}

static inline int run_cases(char** names, const struct Case* cases, size_t count) {
  while (*++names) {
    for (size_t at = 0; at < count; ++at) {
      if (strcmp(cases[at].name, *names) != 0) continue;
      cases[at].run();
      printf("%s passed\n", *names);
    }
  }
  return 0;
}
