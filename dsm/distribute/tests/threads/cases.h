/* A test program is a table of cases. It runs those that its arguments name, and says so of each.
 */
#pragma once

#include <edgedsm/edgedsm.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* NOLINTBEGIN(modernize-use-nullptr): this is C too. */
#define CHECK(condition)                                                                      \
  do {                                                                                        \
    if (!(condition)) {                                                                       \
      fprintf(stderr, "node %d, line %d: not true: %s\n", edsm_node(), __LINE__, #condition); \
      exit(1);                                                                                \
    }                                                                                         \
  } while (0)

enum { threads = 4 };

struct Member {
  void (*body)(int number);
  int number;
  int node;
};

static void* run_member(void* given) {
  struct Member* member = (struct Member*)given;
  member->node = edsm_node();
  member->body(member->number);
  return NULL;
}

/* Runs `body` in `threads` threads at once, and checks that each node had one of them. */
static inline void in_threads(void (*body)(int number)) {
  struct Member members[threads];
  pthread_t handles[threads];
  unsigned nodes_used = 0;
  for (int at = 0; at < threads; ++at) {
    members[at].body = body;
    members[at].number = at;
    CHECK(pthread_create(&handles[at], NULL, run_member, &members[at]) == 0);
  }
  for (int at = 0; at < threads; ++at) {
    CHECK(pthread_join(handles[at], NULL) == 0);
    nodes_used |= 1U << members[at].node;
  }
  CHECK(nodes_used == (1U << edsm_nodes()) - 1);
}

/* Runs `body` in one thread, which is not on node 0 unless the second slot is there too. */
static inline void elsewhere(void (*body)(int number)) {
  struct Member member = {body, 0, 0};
  pthread_t handle;
  CHECK(pthread_create(&handle, NULL, run_member, &member) == 0);
  CHECK(pthread_join(handle, NULL) == 0);
  CHECK(member.node != 0 || edsm_node_of(1) == 0);
}

static inline struct timespec from_now(clockid_t clock, long ms) {
  struct timespec time;
  clock_gettime(clock, &time);
  time.tv_nsec += ms % 1000 * 1000000;
  time.tv_sec += ms / 1000 + time.tv_nsec / 1000000000;
  time.tv_nsec %= 1000000000;
  return time;
}

static inline int has_passed(clockid_t clock, struct timespec time) {
  const struct timespec now = from_now(clock, 0);
  return now.tv_sec > time.tv_sec || (now.tv_sec == time.tv_sec && now.tv_nsec >= time.tv_nsec);
}

/* Only a hang reaches it. */
enum { for_ever_ms = 600000 };

struct Case {
  const char* name;
  void (*run)(void);
};
#define CASE(name) {#name, name}

static inline int run_cases(int argc, char** argv, const struct Case* cases) {
  for (int at = 1; at < argc; ++at) {
    const struct Case* known = cases;
    while (known->name != NULL && strcmp(known->name, argv[at]) != 0) ++known;
    CHECK(known->name != NULL);
    known->run();
    printf("%s passed\n", known->name);
  }
  return 0;
}
/* NOLINTEND(modernize-use-nullptr) */
