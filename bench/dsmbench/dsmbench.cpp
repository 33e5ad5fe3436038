// Times the DSM's basic steps between the first workers of nodes 0 and 1, with no hints given.
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <string_view>

#include "edgedsm/edgedsm.hpp"

namespace {

constexpr std::size_t page_words = 4096 / sizeof(std::uint64_t);
constexpr int rounds = 5;
constexpr std::size_t streamed_pages = 8192;
constexpr std::size_t random_pages = 1000;
/// Random pages lie this far apart on average, so that nothing fetched with one is another.
constexpr std::size_t random_spread = 64;
constexpr int barriers = 2000;
constexpr std::uint64_t hand_overs = 2000;

struct Shared {
  edgedsm::Barrier barrier;
  edgedsm::Lock lock;
  int workers;
  std::uint64_t* words;
  bool json;
};

struct Contended {
  std::uint64_t increments;
  std::uint64_t hand_overs;
  int last_worker;
};

template <class Work>
double microseconds(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

void expect(std::uint64_t found, std::uint64_t expected) {
  if (found == expected) return;
  fmt::print(stderr, "dsmbench: read {}, not {}\n", found, expected);
  edsm_set_verified(0);
  std::exit(1);
}

/// Worker 0 is the home of the pages. The first worker of node 1 uses them, and reports.
class Bench {
 public:
  Bench(Shared& shared, int worker)
      : shared_(shared),
        workers_(shared.workers),
        worker_(worker),
        home_(worker == 0),
        user_(worker == edsm_slots() / edsm_nodes()) {}

  void run() {
    fresh_and_again(
        "random_read", [&](std::uint64_t value) { return random_read(value); },
        random_pages * random_spread);
    fresh_and_again(
        "sequential_read", [&](std::uint64_t value) { return sequential_read(value); },
        streamed_pages);
    fresh_and_again(
        "overwrite", [&](std::uint64_t value) { return overwrite(value); }, streamed_pages);
    std::vector<double> barrier_us(rounds);
    std::ranges::generate(barrier_us, [&] { return empty_barrier(); });
    report("barrier", barrier_us);
    contended_lock();
  }

 private:
  void barrier() { shared_.barrier.wait(workers_); }

  void report(std::string_view step, std::vector<double>& samples_us) const {
    if (!user_) return;
    std::ranges::sort(samples_us);
    const double median = samples_us[samples_us.size() / 2];
    if (shared_.json) {
      fmt::print(
          "{{\"step\": \"{}\", \"us\": {:.3f}, \"least_us\": {:.3f}, \"most_us\": {:.3f}}}\n", step,
          median, samples_us.front(), samples_us.back());
    } else {
      fmt::print("{:<24}{:9.2f} us  ({:.2f} to {:.2f})\n", step, median, samples_us.front(),
                 samples_us.back());
    }
  }

  /// Each round takes memory that the user has never held, and then uses it a second time.
  template <class Step>
  void fresh_and_again(std::string_view name, Step step, std::size_t pages) {
    std::vector<double> fresh_us;
    std::vector<double> again_us;
    for (int round = 0; round < rounds; ++round) {
      // Never freed, since a block that is used again is not fresh.
      if (home_) shared_.words = edgedsm::allocate<std::uint64_t>(pages * page_words, "pages");
      barrier();
      words_ = shared_.words;
      fresh_us.push_back(step(1));
      again_us.push_back(step(2));
    }
    report(name, fresh_us);
    report(fmt::format("{}_again", name), again_us);
  }

  void fill(std::size_t first_page, std::size_t pages, std::uint64_t value) {
    // Every byte differs from one value to the next.
    std::fill_n(words_ + first_page * page_words, pages * page_words, value * 0x0101010101010101);
  }
  void check(std::size_t page, std::uint64_t value) const {
    expect(words_[page * page_words + page % page_words], value * 0x0101010101010101);
  }

  double random_read(std::uint64_t value) {
    std::mt19937_64 random(1);
    std::vector<std::size_t> pages(random_pages);
    for (std::size_t at = 0; at < pages.size(); ++at)
      pages[at] = at * random_spread + random() % random_spread;
    std::ranges::shuffle(pages, random);
    if (home_) {
      for (const std::size_t page : pages) fill(page, 1, value);
    }
    return read(pages, value);
  }

  double sequential_read(std::uint64_t value) {
    std::vector<std::size_t> pages(streamed_pages);
    std::iota(pages.begin(), pages.end(), 0);
    if (home_) fill(0, streamed_pages, value);
    return read(pages, value);
  }

  double read(const std::vector<std::size_t>& pages, std::uint64_t value) {
    barrier();
    const double us = microseconds([&] {
      for (std::size_t at = 0; user_ && at < pages.size(); ++at) check(pages[at], value);
    });
    barrier();
    return us / pages.size();
  }

  /// Until the home has every diff: it leaves the first barrier only then, and so joins the second.
  double overwrite(std::uint64_t value) {
    if (home_) fill(0, streamed_pages, value + 10);
    barrier();
    const double us = microseconds([&] {
      if (user_) fill(0, streamed_pages, value);
      barrier();
      barrier();
    });
    for (std::size_t page = 0; home_ && page < streamed_pages; ++page) check(page, value);
    barrier();
    return us / streamed_pages;
  }

  double empty_barrier() {
    barrier();
    return microseconds([&] {
             for (int count = 0; count < barriers; ++count) barrier();
           }) /
           barriers;
  }

  /// A node keeps a lock until it is asked for it, so most increments cost nothing. The figure to
  /// compare with a round trip is the time for each hand-over.
  void contended_lock() {
    std::vector<double> hand_over_us;
    std::vector<double> increment_us;
    for (int round = 0; round < rounds; ++round) {
      if (home_) shared_.words = edgedsm::allocate<std::uint64_t>(page_words, "counter");
      if (home_) new (shared_.words) Contended{};
      barrier();
      auto& counter = *std::launder(reinterpret_cast<Contended*>(shared_.words));
      std::uint64_t own = 0;
      barrier();
      const double us = microseconds([&] {
        for (bool done = !home_ && !user_; !done; ++own) {
          const edgedsm::Guard guard(shared_.lock);
          ++counter.increments;
          if (std::exchange(counter.last_worker, worker_) != worker_) ++counter.hand_overs;
          done = counter.hand_overs >= hand_overs;
        }
        barrier();
      });
      hand_over_us.push_back(us / counter.hand_overs);
      increment_us.push_back(us / counter.increments);
      barrier();
      {
        const edgedsm::Guard guard(shared_.lock);
        counter.increments -= own;
      }
      barrier();
      expect(counter.increments, 0);
    }
    report("lock_hand_over", hand_over_us);
    report("lock_increment", increment_us);
  }

  Shared& shared_;
  int workers_;
  int worker_;
  bool home_;
  bool user_;
  std::uint64_t* words_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  const bool json = argc == 2 && std::string_view(argv[1]) == "--json";
  if ((argc != 1 && !json) || edsm_nodes() < 2) {
    fmt::print(stderr, "usage: edgedsm run -n NODES dsmbench [--json], on 2 nodes or more\n");
    return 2;
  }
  auto* shared = edgedsm::make_shared_object<Shared>(Shared{.workers = edsm_slots(), .json = json});
  edgedsm::run(shared->workers, [shared](int worker) { Bench(*shared, worker).run(); });
  edsm_set_verified(1);
}
