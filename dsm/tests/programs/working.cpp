// Programs that are right. The tests also check what they cost, by the counters.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <memory>
#include <thread>

#include "cases.hpp"

namespace {

constexpr std::size_t page_bytes = 4096;

edgedsm::Lock lock;
edgedsm::Barrier barrier;
long counter;

void meet() { barrier.wait(edsm_slots()); }

template <class Body>
void timed(int worker, Body body) {
  meet();
  if (worker == 0) edsm_roi_begin();
  meet();
  body();
  meet();
  if (worker == 0) edsm_roi_end();
  meet();
}

void locked_counter() {
  edgedsm::run(edsm_slots(), [](int) {
    for (int round = 0; round < 10; ++round) {
      const edgedsm::Guard guard(lock);
      ++counter;
    }
  });
  expect(counter, 10L * edsm_slots(), "the counter");
}

void ten_barriers() {
  edgedsm::run(edsm_slots(), [](int) {
    for (int round = 0; round < 10; ++round) meet();
  });
}

void own_lock_again() {
  on_last_worker([] {
    for (int round = 0; round < 1000000; ++round) {
      const edgedsm::Guard guard(lock);
      ++counter;
    }
  });
  expect(counter, 1000000, "the counter");
}

/// Each worker takes 5000 locks in a row, starting at a different one.
void sweep_of_locks() {
  constexpr std::size_t count = 5000;
  struct Guarded {
    edgedsm::Lock lock;
    long value;
  };
  auto* all = edgedsm::allocate<Guarded>(count);
  std::uninitialized_value_construct_n(all, count);
  edgedsm::run(edsm_slots(), [all](int worker) {
    for (std::size_t at = 0; at < count; ++at) {
      Guarded& one = all[(at + worker * 1000) % count];
      const edgedsm::Guard guard(one.lock);
      ++one.value;
    }
  });
  for (std::size_t at = 0; at < count; ++at) expect(all[at].value, edsm_slots(), "a value");
}

/// All but one worker poll under the lock; an unfair lock would starve the one.
void polling_under_a_lock() {
  edgedsm::run(edsm_slots(), [](int worker) {
    for (bool done = false; !done;) {
      const edgedsm::Guard guard(lock);
      if (counter % edsm_slots() == worker && counter < 100) ++counter;
      done = counter == 100;
    }
  });
}

/// Main initialises everything, and then each worker keeps to its own 256 pages.
void first_touch() {
  constexpr std::size_t part = 256 * page_bytes;
  char* data = edgedsm::allocate<char>(part * edsm_slots());
  std::memset(data, 7, part * edsm_slots());
  edgedsm::run(edsm_slots(), [data](int worker) {
    char* own = data + part * worker;
    expect(own[0], 7, "the first byte");
    meet();
    expect(std::count(own, own + part, 7), part, "the bytes that main wrote");
    timed(worker, [&] {
      for (int round = 0; round < 5; ++round) {
        std::memset(own, round, part);
        meet();
      }
    });
  });
}

/// Node 1 reads 10 scattered pages of node 0's, and changes 3 bytes in each of 4 of them.
void known_counts() {
  char* data = edgedsm::allocate<char>(1000 * page_bytes, "data", 0);
  edgedsm::run(2, [shared_data = data](int worker) {
    char* volatile own = shared_data;  // the closure is shared memory too
    timed(worker, [&] {
      for (std::size_t at = 0; worker == 1 && at < 10; ++at) {
        volatile char* page = own + at * at * 10 * page_bytes;
        expect(page[0], 0, "a fresh byte");
        if (at >= 4) continue;
        for (const int byte : {1, 2, 100}) page[byte] = 1;
      }
    });
  });
}

/// Each worker writes the pages that the placement gives its node, so no diff is needed.
void placements() {
  const std::size_t nodes = edsm_nodes();
  const std::size_t bytes = 64 * nodes * page_bytes;
  const std::array<char*, 4> blocks{edgedsm::allocate<char>(bytes, "block", EDSM_BLOCK),
                                    edgedsm::allocate<char>(bytes, "cyclic", EDSM_CYCLIC),
                                    edgedsm::allocate<char>(bytes, "last", edsm_nodes() - 1),
                                    edgedsm::allocate<char>(bytes)};
  edsm_place(blocks[3], bytes, 1);
  for (char* block : blocks) std::memset(block, 1, bytes);
  edgedsm::run(edsm_slots(), [=](int worker) {
    // Under first touch, this would make worker 0's node the home of everything.
    for (char* block : blocks) {
      if (worker == 0)
        expect(std::count(block, block + bytes, 1), bytes, "the bytes that main wrote");
    }
    timed(worker, [&] {
      for (std::size_t page = 0; page < 64 * nodes; ++page) {
        const std::array<std::size_t, 4> homes{page / 64, page % nodes, nodes - 1, 1};
        for (std::size_t block = 0; block < blocks.size(); ++block) {
          if (homes[block] == static_cast<std::size_t>(worker))
            blocks[block][page * page_bytes] = 2;
        }
      }
    });
  });
  for (char* block : blocks)
    expect(std::count(block, block + bytes, 2), 64 * nodes, "the bytes written");
}

/// Node 1 is the only writer of pages whose home starts on node 0.
void one_remote_writer() {
  constexpr std::size_t bytes = 50 * page_bytes;
  char* data = edgedsm::allocate<char>(bytes, "data", 0);
  edgedsm::run(2, [data](int worker) {
    for (char round = 1; round <= 10; ++round) {
      if (worker == 1) std::memset(data, round, bytes);
      meet();
      expect(std::count(data, data + bytes, round), bytes, "the bytes written");
      meet();
    }
  });
}

void prefetch() {
  constexpr std::size_t bytes = 2000 * page_bytes;
  char* data = edgedsm::allocate<char>(bytes, "data", EDSM_CYCLIC);
  std::memset(data, 3, bytes);
  edgedsm::run(edsm_slots(), [data](int worker) {
    edsm_prefetch(data, bytes);
    timed(worker, [&] { expect(std::count(data, data + bytes, 3), bytes, "the bytes written"); });
  });
}

/// Each worker frees what its neighbour allocated, and blocks are reused at once.
void heap_across_nodes() {
  auto** blocks = edgedsm::allocate<char*>(edsm_slots());
  edgedsm::run(edsm_slots(), [blocks](int worker) {
    const int neighbour = (worker + 1) % edsm_slots();
    for (std::size_t round = 0; round < 30; ++round) {
      const std::size_t bytes = 1 + round * round * round;
      blocks[worker] = edgedsm::allocate<char>(bytes);
      std::memset(blocks[worker], worker, bytes);
      meet();
      char* taken = blocks[neighbour];
      meet();
      expect(std::count(taken, taken + bytes, neighbour), bytes, "the neighbour's bytes");
      std::memset(taken, -1, bytes);
      edsm_free(taken);
    }
  });
}

/// More runs of pages than the kernel allows mappings.
void alternate_pages() {
  constexpr std::size_t pages = 70000;
  char* data = edgedsm::allocate<char>(pages * page_bytes, "data", 1);
  on_last_worker([data] {
    for (int round = 0; round < 2; ++round) {
      for (std::size_t page = 0; page < pages; page += 2)
        expect(data[page * page_bytes]++, round, "a byte");
    }
  });
}

void sparse_27_gib() {
  constexpr std::size_t gibibyte = std::size_t{1} << 30;
  char* data = edgedsm::allocate<char>(27 * gibibyte);
  edgedsm::run(edsm_slots(), [data](int worker) {
    for (std::size_t part = worker; part < 27; part += edsm_slots()) data[part * gibibyte] = 1;
  });
  for (std::size_t part = 0; part < 27; ++part) expect(data[part * gibibyte], 1, "a byte");
}

/// Workers beyond the slots, started by a worker, which also joins them.
void nested_starts() {
  const auto parent = [](void*) {
    std::array<int, 9> children{};
    counter = 100;
    for (int& child : children) {
      child = edsm_start(
          [](void*) {
            const edgedsm::Guard guard(lock);
            counter += edsm_node() == edsm_node_of(edsm_worker()) ? 1 : 1000;
          },
          nullptr);
    }
    for (const int child : children) edsm_join(child);
    expect(counter, 109, "the counter");
  };
  edsm_join(edsm_start(parent, nullptr));
}

/// Worker 0 computes for a while, and the others wait for it: at a barrier, then for a lock.
void known_times() {
  edgedsm::run(edsm_slots(), [](int worker) {
    timed(worker, [&] {
      if (worker == 0) lock.lock();
      if (worker == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
      meet();
      if (worker == 0) std::this_thread::sleep_for(std::chrono::milliseconds(50));
      if (worker != 0) lock.lock();
      lock.unlock();
    });
  });
}

/// Long enough for node 0 to ask whether the job is deadlocked.
void long_wait() {
  on_last_worker([] { std::this_thread::sleep_for(std::chrono::milliseconds(1500)); });
}

struct Announcer {
  Announcer() : value(42) { std::printf("constructed on node %d\n", edsm_node()); }
  ~Announcer() { std::printf("destroyed on node %d with %d\n", edsm_node(), value); }
  int value;
} announcer;

void statics() {
  on_last_worker([] { ++announcer.value; });
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"locked-counter", locked_counter},
                   {"ten-barriers", ten_barriers},
                   {"own-lock-again", own_lock_again},
                   {"sweep-of-locks", sweep_of_locks},
                   {"polling-under-a-lock", polling_under_a_lock},
                   {"first-touch", first_touch},
                   {"known-counts", known_counts},
                   {"placements", placements},
                   {"one-remote-writer", one_remote_writer},
                   {"prefetch", prefetch},
                   {"heap-across-nodes", heap_across_nodes},
                   {"alternate-pages", alternate_pages},
                   {"sparse-27-gib", sparse_27_gib},
                   {"nested-starts", nested_starts},
                   {"known-times", known_times},
                   {"long-wait", long_wait},
                   {"statics", statics}});
}
