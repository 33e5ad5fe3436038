// The first and the last worker pass plain data to and fro, by each kind of ordering.
#include <edgedsm/edgedsm.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace {

using enum std::memory_order;

constexpr int turns = 8;

struct alignas(4096) Page {
  int value;
};

/// Both workers keep copies of all of these.
std::array<Page, 4> data;
alignas(4096) std::atomic<int> turn;
alignas(4096) volatile int plain_turn;
alignas(4096) edsm_barrier_t barrier;
thread_local int own = 41;
int* last_workers_own;

struct Means {
  const char* name;
  void (*give)(int);
  bool (*take)(int);
};

constexpr std::array all_means{Means{"orders", [](int next) { turn.store(next, release); },
                                     [](int mine) { return turn.load(acquire) == mine; }},
                               Means{"fences",
                                     [](int next) {
                                       std::atomic_thread_fence(release);
                                       turn.store(next, relaxed);
                                     },
                                     [](int mine) {
                                       if (turn.load(relaxed) != mine) return false;
                                       std::atomic_thread_fence(acquire);
                                       return true;
                                     }},
                               Means{"OpenMP's fences",
                                     [](int next) {
#pragma omp flush release
                                       turn.store(next, relaxed);
                                     },
                                     [](int mine) {
                                       const bool ready = turn.load(relaxed) == mine;
#pragma omp flush acquire
                                       return ready;
                                     }},
                               Means{"flushes",
                                     [](int next) {
#pragma omp flush
                                       plain_turn = next;
#pragma omp flush
                                     },
                                     [](int mine) {
                                       const bool ready = plain_turn == mine;
#pragma omp flush
                                       return ready;
                                     }}};

void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::exit(1);
}

void take_turns(int side) {
  int first = 0;
  for (const Means& means : all_means) {
    for (int mine = first + side; mine < first + turns; mine += 2) {
      // Side 0 begins each means, after the last turn of the one before.
      const Means& awaited = mine == first && first != 0 ? *(&means - 1) : means;
      while (!awaited.take(mine)) {
      }
      for (Page& page : data) require(page.value++ == mine, awaited.name);
      means.give(mine + 1);
    }
    first += turns;
  }
}

void work(void* /*unused*/) {
  const bool last = edsm_worker() == edsm_slots() - 1;
  if (edsm_worker() == 0 || last) take_turns(last ? 1 : 0);

  own += edsm_worker();
  if (last) last_workers_own = &own;
  edsm_barrier(&barrier, edsm_slots());
  require(own == 41 + edsm_worker() && *last_workers_own == 40 + edsm_slots(), "thread-locals");
  if (last) std::printf("last node %d\n", edsm_node());
  edsm_barrier(&barrier, edsm_slots());
}

}  // namespace

int main() { edsm_run(edsm_slots(), work, nullptr); }
