// Programs whose counters, sharing and timeline can be worked out beforehand.
#include <unistd.h>

#include <array>
#include <cstring>

#include "cases.hpp"

alignas(4096) std::array<long, 512> tallies;
edgedsm::Lock hot_lock;

namespace {

constexpr std::size_t page_bytes = 4096;
constexpr int rounds = 5;

edgedsm::Barrier barrier;
edgedsm::Condition condition;

void meet() { barrier.wait(edsm_slots()); }

volatile char* pages(std::size_t count, const char* name, int placement = 0) {
  return edgedsm::allocate<char>(count * page_bytes, name, placement);
}

/// Nothing but `body` touches shared memory in the timed part.
void timed_run(void (*body)(void*), volatile char* data) {
  edsm_roi_begin();
  edsm_run(edsm_slots(), body, const_cast<char*>(data));
  edsm_roi_end();
}

/// Under one lock, node 0 writes a page of its own and node 1 then reads it, five times.
template <int BarriersBetween = 1>
void take_turns(void* shared) {
  auto* data = static_cast<volatile char*>(shared);
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    if (turn % 2 == edsm_worker()) {
      const edgedsm::Guard guard(hot_lock);
      if (turn % 2 == 0) data[0] = static_cast<char>(turn + 1);
      if (turn % 2 == 1) expect(data[0], turn, "the byte");
    }
    for (int met = 0; met < BarriersBetween; ++met) meet();
  }
}

void turns() { timed_run(take_turns, pages(1, "data")); }
void distant_turns() { timed_run(take_turns<2>, pages(1, "data")); }

std::array<std::array<edgedsm::Lock, 2 * rounds>, 2> gates;

/// Ten times, node 0 writes a page of its own and node 1 reads it, with locks alone between them.
void relay() {
  timed_run(
      [](void* shared) {
        auto* data = static_cast<volatile char*>(shared);
        const int self = edsm_worker();
        for (edgedsm::Lock& gate : gates[self]) gate.lock();
        meet();
        for (int turn = 0; turn < 2 * rounds; ++turn) {
          if (self == 0) data[0] = static_cast<char>(turn + 1);
          if (self == 0) gates[0][turn].unlock();
          const edgedsm::Guard passed(gates[1 - self][turn]);
          if (self == 1) expect(data[0], turn + 1, "the byte");
          if (self == 1) gates[1][turn].unlock();
        }
      },
      pages(1, "data"));
}

/// Node 1 waits once on a condition. It touches first a page that main wrote, and changes 3 bytes
/// of a page of node 0's.
void wait_once() {
  volatile char* data = pages(2, "data", EDSM_FIRST_TOUCH);
  edsm_place(const_cast<char*>(data), 1, 0);
  data[page_bytes] = 1;
  timed_run(
      [](void* shared) {
        auto* bytes = static_cast<volatile char*>(shared);
        if (edsm_worker() == 1) hot_lock.lock();
        meet();
        if (edsm_worker() == 0) {
          const edgedsm::Guard guard(hot_lock);
          condition.signal();
          return;
        }
        condition.wait(hot_lock, [woken = false]() mutable { return std::exchange(woken, true); });
        hot_lock.unlock();
        expect(bytes[page_bytes], 1, "the seed");
        for (const int byte : {1, 2, 100}) bytes[byte] = 1;
      },
      data);
}

/// One interval of node 0's makes 40 notices.
void many_notices() {
  timed_run(
      [](void* shared) {
        auto* data = static_cast<volatile char*>(shared);
        for (const int worker : {1, 0}) {
          for (std::size_t page = 0; page < 80 && edsm_worker() == worker; page += 2) {
            data[page * page_bytes] = static_cast<char>(data[page * page_bytes] + 1 - worker);
          }
          meet();
        }
      },
      pages(80, "data"));
}

/// Forty times, node 0 rewrites half a page of its own. Node 1 reads it the first four times.
void lost_interest() {
  timed_run(
      [](void* shared) {
        for (int round = 1; round <= 40; ++round) {
          if (edsm_worker() == 0) std::memset(shared, round, page_bytes / 2);
          meet();
          if (edsm_worker() == 1 && round <= 4)
            expect(*static_cast<volatile char*>(shared), round, "the byte");
          meet();
        }
      },
      pages(1, "data"));
}

/// Six times, node 0 writes 64 pages of its own and node 1 reads them.
void sweeps() {
  timed_run(
      [](void* shared) {
        auto* data = static_cast<volatile char*>(shared);
        for (int turn = 0; turn < 12; ++turn) {
          for (std::size_t page = 0; page < 64 && turn % 2 == edsm_worker(); ++page) {
            if (turn % 2 == 0) data[page * page_bytes] = static_cast<char>(turn + 1);
            if (turn % 2 == 1) expect(data[page * page_bytes], turn, "the byte");
          }
          meet();
        }
      },
      pages(64, "data"));
}

/// Each node adds 50 to a counter whose home is node 0.
void atomics() {
  volatile char* counter = pages(1, "counter");
  timed_run(
      [](void* shared) {
        for (int step = 0; step < 50; ++step) edsm_atomic_fetch_add(shared, 1, 1);
      },
      counter);
  expect(*counter, 100, "the counter");
}

/// Each node signals twenty times, and nobody waits. Before each, node 1 writes a page of node 0's.
void signals() {
  timed_run(
      [](void* shared) {
        for (char turn = 1; turn <= 20; ++turn) {
          if (edsm_worker() == 1) *static_cast<volatile char*>(shared) = turn;
          condition.signal();
        }
      },
      pages(1, "data"));
}

/// Node 0 signals every millisecond, and never takes the lock. Node 1's wait must end all the same.
void ticks() {
  timed_run(
      [](void* woken) {
        if (edsm_worker() == 1) {
          const edgedsm::Guard guard(hot_lock);
          condition.wait(hot_lock,
                         [waited = false]() mutable { return std::exchange(waited, true); });
          edsm_atomic_exchange(woken, 1, 1);
          return;
        }
        for (int tick = 0; edsm_atomic_load(woken, 1) == 0; ++tick) {
          expect(tick < 20'000 ? 1 : 0, 1, "whether the waiter woke in time");
          condition.signal();
          usleep(1000);
        }
      },
      pages(1, "woken"));
}

struct Patterns {
  volatile char* own = pages(3, "own", EDSM_CYCLIC);
  volatile char* table = pages(2, "table");
  volatile char* mailbox = pages(1, "mailbox");
  volatile char* token = pages(1, "token");
  volatile char* board = pages(1, "board");
  volatile char* slots = pages(1, "slots");
  volatile char* odd = pages(1, "<b>\"odd\"\n\x1b[2J\xff");
  volatile char* unnamed = nullptr;
};

void play(const Patterns& data, int worker, char round) {
  data.own[worker * page_bytes] = round;
  expect(data.table[0] + data.table[page_bytes] + data.odd[0] + data.unnamed[0], 4, "the tables");
  for (int byte = 0; byte < 8; ++byte) data.slots[64 * worker + byte] = round;
  tallies[worker] = 0x0101010101010101 * round;
  if (worker == 0) data.mailbox[0] = round;
  if (worker == round % 3) data.board[0] = round;
  for (int turn = 0; turn < 3; ++turn) {
    if (turn == worker) {
      const edgedsm::Guard guard(hot_lock);
      data.token[0] = static_cast<char>(data.token[0] + 1);
    }
    meet();
  }
  expect(data.mailbox[0] + data.board[0], 2L * round, "the news");
  meet();
}

/// Three nodes, and an allocation for each class of page.
void classes() {
  Patterns data;
  data.unnamed = edgedsm::allocate<char>(page_bytes);  // the unnamed block
  edgedsm::run(3, [data](int worker) {
    // Before the timed part, so it must not show.
    for (volatile char* page : {data.table, data.table + page_bytes, data.odd, data.unnamed}) {
      if (worker == 1) page[0] = 1;
    }
    meet();
    if (worker == 0) edsm_roi_begin();
    meet();
    for (char round = 1; round <= 12; ++round) play(data, worker, round);
    if (worker == 0) edsm_roi_end();
    meet();
    data.table[0] = 2;
  });
}

/// Three nodes. Each page has several writers of different bytes, and some true sharing too.
void mixtures() {
  // Two small blocks, which share a page.
  volatile long* sums = edgedsm::allocate<long>(3, "sums");
  volatile long* count = edgedsm::allocate<long>(1, "count");
  volatile char* flags = pages(1, "flags");
  auto* mixed = reinterpret_cast<volatile long*>(pages(1, "mixed"));
  edgedsm::run(3, [=](int worker) {
    for (long round = 1; round <= 12; ++round) {
      for (volatile long* own : {sums, mixed}) own[worker] = 0x0101010101010101 * round;
      flags[worker] = static_cast<char>(round);
      hot_lock.lock();  // takes the lock
      for (volatile long* common : {count, mixed + 8}) *common = 3 * round + worker;
      hot_lock.unlock();
      meet();
      expect(flags[(worker + 1) % 3], round, "the neighbour's flag");
      meet();
    }
  });
}

/// The turns, and then node 1 ends as `end` says while node 0 waits for it.
template <void (*end)()>
void turns_and_then() {
  timed_run(
      [](void* shared) {
        take_turns(shared);
        if (edsm_worker() == 1) end();
        meet();
      },
      pages(1, "data"));
}

void lock_for_ever() {
  edgedsm::Semaphore never_posted;
  never_posted.wait();
}

void misuse() { hot_lock.unlock(); }

void doze() {
  std::puts("asleep");
  for (int second = 0; second < 60; ++second) sleep(1);
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"turns", turns},
                   {"distant-turns", distant_turns},
                   {"relay", relay},
                   {"wait-once", wait_once},
                   {"many-notices", many_notices},
                   {"lost-interest", lost_interest},
                   {"sweeps", sweeps},
                   {"atomics", atomics},
                   {"signals", signals},
                   {"ticks", ticks},
                   {"classes", classes},
                   {"mixtures", mixtures},
                   {"crash", turns_and_then<std::abort>},
                   {"deadlock", turns_and_then<lock_for_ever>},
                   {"misuse", turns_and_then<misuse>},
                   {"doze", turns_and_then<doze>}});
}
