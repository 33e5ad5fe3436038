// The threads and streams of the C++ library.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <condition_variable>
#include <fstream>
#include <future>
#include <iomanip>
#include <iostream>
#include <latch>
#include <map>
#include <memory>
#include <mutex>
#include <semaphore>
#include <shared_mutex>
#include <thread>
#include <vector>

#include "cases.h"

using namespace std::chrono_literals;

namespace {

constexpr int rounds = 25;

/// As `in_threads`, with `std::thread`.
void together(const std::function<void(int)>& body) {
  std::atomic<unsigned> nodes_used = 0;
  std::vector<std::thread> team;
  team.reserve(threads);
  for (int number = 0; number < threads; ++number) {
    team.emplace_back([&, number] {
      nodes_used |= 1U << edsm_node();
      body(number);
    });
  }
  for (std::thread& thread : team) thread.join();
  CHECK(nodes_used == (1U << edsm_nodes()) - 1);
}

void containers() {
  CHECK(std::thread::hardware_concurrency() == static_cast<unsigned>(edsm_slots()));
  std::mutex mutex;
  std::shared_timed_mutex shared;
  std::map<std::thread::id, std::string> texts;
  long total = 0;
  together([&](int) {
    for (int round = 0; round < rounds; ++round) {
      const std::scoped_lock both(mutex, shared);
      texts[std::this_thread::get_id()] += "ab";
      ++total;
    }
    const std::shared_lock reading(shared, 10min);
    CHECK(reading.owns_lock() && total >= rounds);
  });
  CHECK(texts.size() == threads && total == long{threads} * rounds);
  for (const auto& [id, text] : texts) CHECK(text.size() == 2UL * rounds);
}

void conditions() {
  std::mutex mutex;
  std::condition_variable changed;
  int turn = 0;
  together([&](int number) {
    std::unique_lock lock(mutex);
    for (int round = 0; round < rounds; ++round) {
      changed.wait(lock, [&] { return turn % threads == number; });
      ++turn;
      changed.notify_all();
    }
    CHECK(!changed.wait_for(lock, 1ms, [] { return false; }));
  });
  CHECK(turn == threads * rounds);
}

void futures() {
  std::promise<std::string> promise;
  auto length = std::async(std::launch::async, [text = promise.get_future()]() mutable {
    return std::pair(text.get().size(), edsm_node());
  });
  CHECK(length.wait_for(2ms) == std::future_status::timeout);
  promise.set_value(std::string(100, 'x'));
  CHECK(length.get() == std::pair(100UL, edsm_nodes() > 1 ? 1 : 0));

  std::string caught;
  try {
    std::async(std::launch::async, [] { throw std::runtime_error("from afar"); }).get();
  } catch (const std::runtime_error& error) {
    caught = error.what();
  }
  CHECK(caught == "from afar");
}

void waits() {
  std::latch started(threads);
  std::barrier meeting(threads);
  std::binary_semaphore entry(1);
  std::atomic<int> turn = 0;
  // The kernel cannot wait on eight bytes, so libstdc++ takes another way.
  std::atomic<long> wide_turn = threads - 1;
  int total = 0;
  together([&](int number) {
    started.arrive_and_wait();
    for (int seen = 0; (seen = turn) != number;) turn.wait(seen);
    ++turn;
    turn.notify_all();
    for (long seen = 0; (seen = wide_turn) != number;) wide_turn.wait(seen);
    --wide_turn;
    wide_turn.notify_all();
    while (!entry.try_acquire_for(1ms)) {
    }
    ++total;
    entry.release();
    meeting.arrive_and_wait();
    CHECK(total == threads);
  });
}

std::atomic<int> constructed;
std::atomic<int> destructed;

struct Counted {
  Counted() { ++constructed; }
  ~Counted() { ++destructed; }
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  int value = 1;
};

void shared_pointers() {
  constructed = destructed = 0;
  auto current = std::make_shared<Counted>();
  together([&](int) {
    for (int round = 0; round < rounds; ++round) {
      CHECK(std::atomic_load(&current)->value == 1);
      std::atomic_store(&current, std::make_shared<Counted>());
    }
  });
  CHECK(constructed == threads * rounds + 1 && destructed == threads * rounds);
}

void initialisers() {
  constructed = destructed = 0;
  std::once_flag once;
  int attempts = 0;
  together([&](int) {
    static const Counted for_all;
    thread_local Counted own;
    CHECK(for_all.value == 1 && ++own.value == 2);
    try {
      std::call_once(once, [&] {
        if (++attempts == 1) throw std::exception();
      });
    } catch (const std::exception&) {
      ++own.value;
    }
  });
  CHECK(constructed == 1 + threads && destructed == threads && attempts == 2);
}

void unwinding() {
  constructed = destructed = 0;
  in_threads([](int) {
    const Counted local;
    pthread_exit(nullptr);
  });
  CHECK(destructed == threads);
}

// Wherever a sleeping helper comes among as many computing threads as slots, those get one each.
void helpers() {
  for (int before = 0; before < edsm_slots(); ++before) {
    std::latch done(1);
    std::jthread helper;
    std::vector<int> nodes(edsm_slots());
    {
      std::vector<std::jthread> threads;
      for (int& node : nodes) {
        if (std::ssize(threads) == before) helper = std::jthread([&] { done.wait(); });
        threads.emplace_back([&node] { node = edsm_node(); });
      }
    }
    done.count_down();
    for (int node = 0; node < edsm_nodes(); ++node)
      CHECK(std::ranges::count(nodes, node) == edsm_slots() / edsm_nodes());
  }
}

void streams() {
  const std::string path = std::getenv("FOLDER") + std::string("/numbers");
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::trunc);
  std::mutex mutex;
  together([&](int number) {
    const std::scoped_lock lock(mutex);
    file << std::string(5000, ' ') << number << '\n' << std::flush;
  });
  file.seekg(0);
  std::ios::sync_with_stdio(false);
  std::cin.tie(nullptr);
  std::cout << std::fixed << std::setprecision(2) << "the sum";
  std::thread([&] {
    int sum = 0;
    std::cin >> sum;
    for (int number = 0; file >> number;) sum += number;
    std::cout << " is " << static_cast<double>(sum) << std::hex;
  }).join();
  std::cout << ", not " << 255 << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  static const Case cases[] = {
      CASE(containers),   CASE(conditions), CASE(futures), CASE(waits),   CASE(shared_pointers),
      CASE(initialisers), CASE(unwinding),  CASE(streams), CASE(helpers), {}};
  return run_cases(argc, argv, cases);
}
