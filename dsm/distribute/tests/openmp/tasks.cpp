// Tasks, on every node.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <string>

#include "check.h"

namespace {

/// Enough that every node gets one, if each thread keeps the first that it starts.
int tasks_for_all() { return 2 * edsm_slots(); }

void stolen_at_the_end() {
  unsigned nodes = 0;
  int results[64] = {};
  int input = 0;
#pragma omp parallel
#pragma omp master
  {
    input = 7;
    for (int task = 0; task < tasks_for_all(); ++task) {
#pragma omp task
      {
        results[task] = input * task;
        meet_all_nodes(&nodes);
      }
    }
  }
  for (int task = 0; task < tasks_for_all(); ++task) CHECK(results[task] == 7 * task);
}

/// Runs `body` in a task on another node, if there is one. The thread that makes the task stays
/// busy until it has begun, and this node's other threads are kept busy too.
template <class Body>
void with_a_thief(Body body, void (*first)() = [] {}, void (*then)() = [] {}) {
  int begun = 0;
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) {
      first();
#pragma omp task
      {
        CHECK(edsm_nodes() == 1 || edsm_node() != 0);
        body(&begun);
      }
      await_flag(&begun);
#pragma omp taskwait
      then();
    } else if (edsm_node() == 0 && edsm_nodes() > 1) {
      await_flag(&begun);
    }
  }
}

// Each side holds a copy of the page that the other writes. The flag is raised only after the
// thief's read and before its write, so the steal must carry the one and the task's end the other.
int* question;
int* answer;
void steals_and_waits_acquire() {
  question = static_cast<int*>(edsm_alloc(4096, "question", 0));
  answer = static_cast<int*>(edsm_alloc(4096, "answer", edsm_nodes() - 1));
  *question = *answer = 1;
#pragma omp parallel
  CHECK(*question == *answer);
  with_a_thief(
      [](int* begun) {
        CHECK(*question == 2);
        raise_flag(begun);
        usleep(2000);
        *answer = 3;
      },
      [] { *question = 2; }, [] { CHECK(*answer == 3); });
}

// Every node's threads get these tasks, thread 0 among them, which is waiting for their ancestor.
void waiter_helps_its_thief() {
  with_a_thief([](int* begun) {
    static int started;
    started = 0;
    raise_flag(begun);
    for (int task = 0; task < edsm_slots(); ++task) {
#pragma omp task
      {
        __atomic_fetch_add(&started, 1, __ATOMIC_SEQ_CST);
        while (__atomic_load_n(&started, __ATOMIC_SEQ_CST) < edsm_slots()) usleep(200);
      }
    }
#pragma omp taskwait
  });
}

long fibonacci(int n) {
  if (n < 2) return n;
  long first = 0;
  long second = 0;
#pragma omp task shared(first)
  first = fibonacci(n - 1);
#pragma omp task shared(second) final(n < 5)
  second = fibonacci(n - 2);
#pragma omp taskwait
  return first + second;
}

void recursion() {
  long sum = 0;
#pragma omp parallel reduction(+ : sum)
  sum = fibonacci(omp_get_thread_num() == edsm_slots() - 1 ? 23 : 1);
  CHECK(sum == 28657 + edsm_slots() - 1);
}

void objects_are_copied() {
  unsigned nodes = 0;
  std::size_t total = 0;
#pragma omp parallel
#pragma omp single
  for (std::string text; std::ssize(text) < 3 * tasks_for_all(); text += "abc") {
#pragma omp task firstprivate(text)
    {
      meet_all_nodes(&nodes);
#pragma omp atomic
      total += std::strlen(text.c_str());
    }
  }
  CHECK(total == 3U * tasks_for_all() * (tasks_for_all() - 1) / 2);
}

void dependences() {
  constexpr int steps = 6;
  const int width = tasks_for_all();
  unsigned nodes = 0;
  long cells[2][32] = {};
  long expected[2][32] = {};
  const auto next = [width](const long* row, int at) {
    return 3 * row[at] + row[(at + 1) % width] + at;
  };
#pragma omp parallel
#pragma omp single
  {
    for (int step = 0; step < steps; ++step) {
      for (int at = 0; at < width; ++at) {
        long* const from = cells[step % 2];
        long* const to = cells[1 - step % 2];
        expected[1 - step % 2][at] = next(expected[step % 2], at);
#pragma omp task depend(in : from[at], from[(at + 1) % width]) depend(out : to[at])
        {
          if (step == 0) meet_all_nodes(&nodes);
          to[at] = next(from, at);
        }
      }
    }
#pragma omp taskwait depend(in : cells[0][1])
    CHECK(cells[0][1] == expected[0][1]);
  }
  CHECK(std::memcmp(cells, expected, sizeof cells) == 0);
}

void groups() {
  unsigned nodes = 0;
  int grandchildren[32] = {};
  int sum = 0;
#pragma omp parallel
#pragma omp single
  {
#pragma omp taskgroup task_reduction(+ : sum)
    for (int task = 0; task < tasks_for_all(); ++task) {
#pragma omp task in_reduction(+ : sum)
      {
        meet_all_nodes(&nodes);
#pragma omp task in_reduction(+ : sum)
        {
          usleep(1000);
          grandchildren[task] = 1;
          sum += 2;
        }
      }
    }
    for (int task = 0; task < tasks_for_all(); ++task) CHECK(grandchildren[task] == 1);
    CHECK(sum == 2 * tasks_for_all());
  }
}

void nested_reductions() {
#ifndef __clang__  // the linter's has no task reductions on a scope
  unsigned nodes = 0;
  long sum = 0;
  long product = 1;
#pragma omp parallel
#pragma omp scope reduction(task, + : sum)
  {
    sum += 100;
#pragma omp scope reduction(task, * : product)
    {
#pragma omp barrier
#pragma omp for reduction(task, | : nodes)
      for (int at = 0; at < edsm_slots(); ++at) {
        nodes |= this_node();
#pragma omp task in_reduction(+ : sum) in_reduction(* : product)
        ++sum, product *= 3;
      }
    }
  }
  CHECK(sum == 101 * edsm_slots() && product == std::lround(std::pow(3, edsm_slots())));
  CHECK(nodes == all_nodes());
#endif
}

void taskloops() {
  unsigned nodes = 0;
  long sum = 0;
  int last = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskloop grainsize(3) reduction(+ : sum) lastprivate(last)
  for (int i = 100; i > 0; i -= 2) {
    meet_all_nodes(&nodes);
    sum += last = i;
  }
  CHECK(sum == 2550 && last == 2);
}

void detached() {
  auto event = static_cast<omp_event_handle_t>(0);
  int value = 0;
  int has_event = 0;
  int seen = 0;
#pragma omp parallel
  if (omp_get_thread_num() == 0) {
#pragma omp task detach(event) depend(out : value)
    CHECK(event != 0);
#pragma omp task depend(in : value)
    seen = value;
    raise_flag(&has_event);
  } else if (omp_get_thread_num() == edsm_slots() - 1) {
    await_flag(&has_event);
    usleep(2000);
    value = 1 + edsm_node();
    omp_fulfill_event(event);
  }
  CHECK(seen == edsm_nodes());
}

void cancelled_group() {
  unsigned nodes = 0;
  int chain = 0;
#pragma omp parallel
#pragma omp single
#pragma omp taskgroup
  {
    for (int task = 0; task < edsm_slots(); ++task) {
#pragma omp task depend(in : chain)
      {
        meet_all_nodes(&nodes);
#pragma omp cancel taskgroup if (edsm_node() == edsm_nodes() - 1)
        for (;;) {
#pragma omp cancellation point taskgroup
          usleep(200);
        }
      }
    }
#pragma omp task depend(out : chain)
    ++chain;
  }
  CHECK(chain == 0);
}

// Each thread writes pages whose home is node 0, so homes move at barriers where tasks are stolen.
void steps_with_moving_homes() {
  constexpr long count = 1 << 15;
  constexpr long parts = 8;
  static long cells[count];
  long sums[parts] = {};
#pragma omp parallel
#pragma omp master
  std::fill_n(cells, count, 1);
  for (long step = 1; step <= 20; ++step) {
#pragma omp parallel
    {
#pragma omp for
      for (long at = 0; at < count; ++at) cells[at] += step;
#pragma omp single
      for (long part = 0; part < parts; ++part) {
#pragma omp task
        sums[part] += step % 5 == 0 ? cells[part * count / parts] : step;
      }
    }
  }
  CHECK(std::count(cells, cells + count, 211) == count);
  CHECK(std::count(sums, sums + parts, 160 + 16 + 56 + 121 + 211) == parts);
}

}  // namespace

int main(int argc, char** argv) {
  const Case cases[] = {CASE(stolen_at_the_end),
                        CASE(steals_and_waits_acquire),
                        CASE(waiter_helps_its_thief),
                        CASE(recursion),
                        CASE(objects_are_copied),
                        CASE(dependences),
                        CASE(groups),
                        CASE(nested_reductions),
                        CASE(taskloops),
                        CASE(detached),
                        CASE(cancelled_group),
                        CASE(steps_with_moving_homes)};
  return argc < 2 || run_cases(argv, cases, std::size(cases));
}
