/* Regions, worksharing and synchronisation. */
#include <limits.h>
#include <pthread.h>

#include "check.h"

enum { COUNT = 203 };

static void regions(void) {
  const int sizes[] = {edsm_slots(), 1, 2 * edsm_slots() + 1, edsm_slots()};
  for (int at = 0; at < 4; ++at) {
    int nodes[64];
    int sum = 0;
    omp_set_num_threads(sizes[at]);
#pragma omp parallel reduction(+ : sum)
    {
      CHECK(omp_get_num_threads() == sizes[at] && omp_get_max_threads() == sizes[at]);
      CHECK(omp_in_parallel() == (sizes[at] > 1));
      nodes[omp_get_thread_num()] = edsm_node();
      omp_set_num_threads(50);
#pragma omp barrier
      const int next = (omp_get_thread_num() + 1) % sizes[at];
      CHECK(nodes[next] == edsm_node_of(next));
      ++sum;
    }
    CHECK(sum == sizes[at] && omp_get_max_threads() == sizes[at]);
  }
}

static void nested(void) {
  unsigned nodes = 0;
#pragma omp parallel num_threads(1)
#pragma omp parallel reduction(| : nodes)
  {
    const int outer = omp_get_thread_num();
#pragma omp parallel for schedule(dynamic) num_threads(3)
    for (int i = 0; i < 5; ++i) {
      CHECK(omp_get_num_threads() == 1 && omp_get_level() == 3 && omp_get_active_level() == 1);
      CHECK(omp_get_ancestor_thread_num(2) == outer && omp_get_team_size(2) == edsm_slots());
      CHECK(omp_get_team_size(1) == 1 && omp_get_team_size(4) == -1);
      nodes |= this_node();
    }
    CHECK(omp_get_thread_num() == outer);
  }
  CHECK(nodes == all_nodes());
}

static void check_each_is(const int* visits, int expected) {
  for (int i = 0; i < COUNT; ++i) CHECK(visits[i] == expected);
}

static void schedules(void) {
  const int chunks[] = {0, 1, 7};
  for (int kind = omp_sched_static; kind <= (int)omp_sched_auto; ++kind) {
    for (int at = 0; at < 3; ++at) {
      int visits[COUNT] = {0};
      unsigned nodes = 0;
      int last = 0;
      omp_set_schedule(kind, chunks[at]);
#pragma omp parallel for schedule(runtime) lastprivate(last)
      for (int i = 0; i < COUNT; ++i) {
        if (nodes != all_nodes()) meet_all_nodes(&nodes);
        ++visits[i];
        last = i;
      }
      check_each_is(visits, 1);
      CHECK(last == COUNT - 1 && nodes == all_nodes());
    }
  }
}

/* Loops with no barrier between them, which thread 0 reaches only when the others have left. */
static void nowait_loops(void) {
  enum { LOOPS = 40 };
  static int visits[LOOPS][COUNT];
  static volatile unsigned long long top = ULLONG_MAX;
  int others_done = 0;
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) await_flag(&others_done);
    for (int loop = 0; loop < LOOPS; loop += 4) {
#pragma omp for schedule(dynamic, 3) nowait
      for (long i = LONG_MAX - 2 * COUNT; i < LONG_MAX - 1; i += 2)
        ++visits[loop][(LONG_MAX - i) / 2 - 1];
#pragma omp for schedule(guided, 2) nowait
      for (unsigned long long i = top; i > top - 5 * COUNT; i -= 5)
        ++visits[loop + 1][(top - i) / 5];
#pragma omp for schedule(dynamic) nowait
      for (int i = loop; i < 0; ++i) CHECK(0);
#pragma omp for schedule(dynamic) collapse(2) nowait
      for (int i = 0; i < 7; ++i) {
        for (int j = 28; j >= 0; --j) ++visits[loop + 2][i * 29 + j];
      }
#pragma omp for schedule(dynamic, 1000) nowait
      for (int i = 0; i < COUNT; ++i) ++visits[loop + 3][i];
    }
    raise_flag(&others_done);
  }
  for (int loop = 0; loop < LOOPS; ++loop) check_each_is(visits[loop], 1);
}

/* Each thread begins at its own share of a long loop. A thread that is held up loses the rest of
 * its share to the others, and whichever runs the last iteration gives `lastprivate` its value. */
static void shares(void) {
  enum { LONG = 1000 };
  for (int held = 0; held < edsm_slots(); ++held) {
    static int visits[LONG];
    static int firsts[64];
    int left = LONG;
    int last = -1;
    unsigned started = 0;
#pragma omp parallel
    {
      const int me = omp_get_thread_num();
      int first = -1;
      int latest = -1;
#pragma omp for schedule(dynamic) lastprivate(last)
      for (int i = 0; i < LONG; ++i) {
        __atomic_fetch_sub(&left, 1, __ATOMIC_SEQ_CST);
        if (first < 0) {
          firsts[me] = first = i;
          __atomic_fetch_add(&started, 1, __ATOMIC_SEQ_CST);
          while (__atomic_load_n(&started, __ATOMIC_SEQ_CST) != (unsigned)edsm_slots()) usleep(200);
          while (me == held && __atomic_load_n(&left, __ATOMIC_SEQ_CST) > 1) usleep(200);
        }
        ++visits[last = i];
      }
#pragma omp for schedule(monotonic : dynamic)
      for (int i = 0; i < LONG; ++i) {
        CHECK(i > latest);
        latest = i;
      }
    }
    CHECK(last == LONG - 1);
    for (int i = 0; i < LONG; ++i) CHECK(visits[i] == held + 1);
    for (int thread = 0; edsm_nodes() > 1 && thread < edsm_slots(); ++thread)
      CHECK(firsts[thread] == thread * LONG / edsm_slots());
  }
}

static void ordered(void) {
  for (int kind = omp_sched_static; kind <= (int)omp_sched_guided; ++kind) {
    int next[2] = {0, 0};
    unsigned nodes = 0;
    omp_set_schedule(kind, kind - 1);
#pragma omp parallel
    for (int loop = 0; loop < 2; ++loop) {
#pragma omp for ordered schedule(runtime) nowait
      for (int i = 0; i < 60; ++i) {
        if (i % 10 >= 6) continue;
#pragma omp ordered
        {
          CHECK(next[loop] == i);
          next[loop] += i % 10 == 5 ? 5 : 1;
          if (loop == 0) nodes |= this_node();
        }
      }
    }
    CHECK(next[0] == 60 && next[1] == 60 && nodes == all_nodes());
  }
}

static void doacross(void) {
  enum { SIDE = 17 };
  for (int kind = omp_sched_static; kind <= (int)omp_sched_guided; ++kind) {
    long paths[SIDE][SIDE];
    unsigned nodes = 0;
    memset(paths, 0, sizeof paths);
    omp_set_schedule(kind, kind - 1);
#pragma omp parallel for ordered(2) schedule(runtime) reduction(| : nodes)
    for (int i = 0; i < SIDE; ++i) {
      for (int j = 0; j < SIDE; ++j) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
        paths[i][j] = i == 0 || j == 0 ? 1 : paths[i - 1][j] + paths[i][j - 1];
#pragma omp ordered depend(source)
        nodes |= this_node();
      }
    }
    CHECK(paths[SIDE - 1][SIDE - 1] == 601080390 && nodes == all_nodes()); /* 32 choose 16 */
  }
}

static void sections(void) {
  int runs[8] = {0};
  unsigned nodes = 0;
#define SECTION(number) _Pragma("omp section") meet_all_nodes(&nodes), ++runs[number];
#pragma omp parallel sections
  {
    SECTION(0) SECTION(1) SECTION(2) SECTION(3) SECTION(4) SECTION(5) SECTION(6) SECTION(7)
  }
  for (int at = 0; at < 8; ++at) CHECK(runs[at] == 1);
}

static int own_value;
#pragma omp threadprivate(own_value)

static void singles(void) {
  int runs[COUNT] = {0};
  own_value = 41;
#pragma omp parallel copyin(own_value)
  {
    CHECK(own_value == 41);
    for (int i = 0; i < COUNT; ++i) {
#pragma omp single nowait
      ++runs[i];
    }
    for (int round = 1; round <= 3; ++round) {
      int copied = 0;
#pragma omp single copyprivate(copied)
      copied = round;
      CHECK(copied == round);
    }
    own_value = omp_get_thread_num();
  }
#pragma omp parallel
  CHECK(own_value == omp_get_thread_num());
  check_each_is(runs, 1);
}

static void exclusion(void) {
  int counts[4] = {0};
  long double wide = 0;
  omp_lock_t locks[2];
  omp_nest_lock_t nest;
  omp_init_lock(&locks[0]);
  omp_init_lock(&locks[1]);
  omp_init_nest_lock(&nest);
  omp_set_lock(&locks[1]);
#pragma omp parallel
  for (int round = 0; round < 10; ++round) {
#pragma omp critical
    ++counts[0];
#pragma omp critical(named)
    ++counts[1];
#pragma omp atomic
    wide += 1;
    CHECK(!omp_test_lock(&locks[1]));
    if (!omp_test_lock(&locks[0])) omp_set_lock(&locks[0]);
    ++counts[2];
    omp_unset_lock(&locks[0]);
    omp_set_nest_lock(&nest);
    CHECK(omp_test_nest_lock(&nest) == 2);
    omp_unset_nest_lock(&nest);
    ++counts[3];
    omp_unset_nest_lock(&nest);
  }
  for (int at = 0; at < 4; ++at) CHECK(counts[at] == 10 * edsm_slots());
  CHECK(wide == 10 * edsm_slots());
  omp_init_lock(&locks[1]);
  CHECK(omp_test_lock(&locks[1]));
  omp_unset_lock(&locks[1]);
}

/* Both need a block that the whole team agrees on. */
static void scans(void) {
  static int sums[COUNT];
  int sum = 0;
  int found = -1;
#pragma omp parallel
  {
#pragma omp for reduction(inscan, + : sum)
    for (int i = 0; i < COUNT; ++i) {
      sum += i;
#pragma omp scan inclusive(sum)
      sums[i] = sum;
    }
#pragma omp for lastprivate(conditional : found) schedule(dynamic, 5)
    for (int i = 0; i < COUNT; ++i) {
      if (i % 50 == 7) found = i;
    }
  }
  for (int i = 0; i < COUNT; ++i) CHECK(sums[i] == i * (i + 1) / 2);
  CHECK(found == 157);
}

static void cancels(void) {
  CHECK(omp_get_cancellation());
  for (int canceller = 0; canceller < edsm_slots(); ++canceller) {
    int visits[COUNT] = {0};
#pragma omp parallel
    {
#pragma omp for schedule(dynamic)
      for (long i = 0; i < LONG_MAX; ++i) {
#pragma omp cancel for if (omp_get_thread_num() == canceller)
        usleep(100);
      }
#pragma omp for schedule(dynamic)
      for (int i = 0; i < COUNT; ++i) {
#pragma omp cancel for if (i < 0)
        ++visits[i];
      }
#pragma omp cancel parallel if (omp_get_thread_num() == canceller)
      while (omp_get_thread_num() % 2 == 0) {
#pragma omp cancellation point parallel
        usleep(100);
      }
#pragma omp barrier
      CHECK(0);
    }
    check_each_is(visits, 1);
  }
}

static void targets(void) {
  int visits[COUNT] = {0};
  int kept[3] = {1, 2, 3};
  unsigned nodes = 0;
#pragma omp target teams distribute parallel for num_teams(3) firstprivate(kept) \
    map(visits, nodes) reduction(| : nodes)
  for (int i = 0; i < COUNT; ++i) {
    CHECK(omp_get_num_teams() == 3 && omp_get_team_num() == i / 68 && omp_is_initial_device());
    visits[i] += kept[0];
    nodes |= this_node();
  }
#pragma omp target firstprivate(kept)
  kept[1] = 0;
#pragma omp teams num_teams(2) thread_limit(1)
#pragma omp parallel
  visits[omp_get_team_num()] *= omp_get_num_threads();
  check_each_is(visits, 1);
  CHECK(kept[1] == 2 && nodes == all_nodes());
}

static void allocators(void) {
  omp_alloctrait_t traits[] = {
      {omp_atk_alignment, 256}, {omp_atk_pool_size, 1000}, {omp_atk_fallback, omp_atv_null_fb}};
  const omp_allocator_handle_t pool = omp_init_allocator(omp_default_mem_space, 3, traits);
  int* block = NULL;
#pragma omp parallel
  if (omp_get_thread_num() == edsm_slots() - 1) {
    block = omp_alloc(600, pool);
    block[0] = edsm_node();
  }
  CHECK(block[0] == edsm_nodes() - 1 && (size_t)block % 256 == 0 && omp_alloc(600, pool) == NULL);
  omp_free(block, pool);
  CHECK(omp_alloc(600, pool) != NULL);
}

static void* lead_a_team(void* unused) {
  CHECK(omp_get_max_threads() == edsm_slots());
  doacross();
  sections();
  singles();
  omp_set_num_threads(50);
  return unused;
}

/* The second gets the worker that the first had. */
static void from_a_pthread(void) {
  for (int round = 0; round < 2; ++round) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, lead_a_team, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
}

__attribute__((noinline)) static int use_a_deep_stack(void) {
  volatile char deep[24 << 20];
  deep[0] = 1;
  return deep[0];
}

static void settings(void) {
#pragma omp parallel
  if (omp_get_thread_num() == omp_get_num_threads() - 1) {
    CHECK(use_a_deep_stack());
    omp_sched_t kind;
    int chunk;
    omp_get_schedule(&kind, &chunk);
    printf("node %d: %d threads, then %d; schedule %d,%d\n", edsm_node(), omp_get_num_threads(),
           omp_get_max_threads(), kind, chunk);
  }
}

/* As many times as the environment says, for a test that counts what each time costs. */
static void plain_regions(void) {
  for (long left = strtol(getenv("TIMES"), NULL, 10); left > 0; --left) {
#pragma omp parallel
    {
#pragma omp for
      for (int i = 0; i < COUNT; ++i) CHECK(omp_get_level() == 1);
#pragma omp single nowait
      CHECK(omp_get_level() == 1);
    }
  }
}

static void too_many_threads(void) {
#pragma omp parallel num_threads(5000)
  CHECK(0);
}

int main(int argc, char** argv) {
  const struct Case cases[] = {CASE(regions),       CASE(nested),           CASE(schedules),
                               CASE(nowait_loops),  CASE(ordered),          CASE(doacross),
                               CASE(sections),      CASE(singles),          CASE(exclusion),
                               CASE(scans),         CASE(cancels),          CASE(targets),
                               CASE(allocators),    CASE(from_a_pthread),   CASE(settings),
                               CASE(plain_regions), CASE(too_many_threads), CASE(shares)};
  return argc < 2 || run_cases(argv, cases, sizeof cases / sizeof *cases);
}
