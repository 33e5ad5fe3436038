// Programs with the patterns that the default policy learns. Each checks every value that it reads.
#include <algorithm>
#include <numeric>
#include <random>
#include <span>
#include <vector>

#include "cases.hpp"

namespace {

constexpr std::size_t page_words = 4096 / sizeof(long);
constexpr int warm_steps = 14;
constexpr int timed_steps = 10;

edgedsm::Barrier barrier;

using Words = volatile long*;

Words pages(std::size_t count, int home = 0) {
  return edgedsm::allocate<long>(count * page_words, "data", home);
}

void meet() { barrier.wait(edsm_slots()); }

/// Runs `step(worker, number)` on every worker, and times only the last few steps.
template <class Step>
void repeat(int untimed_steps, Step step) {
  edgedsm::run(edsm_slots(), [=](int worker) {
    for (int number = 0; number < untimed_steps + timed_steps; ++number) {
      meet();
      if (number == untimed_steps && worker == 0) edsm_roi_begin();
      step(worker, number);
    }
    meet();
    if (worker == 0) edsm_roi_end();
  });
}

void fill(Words page, long value) {
  for (std::size_t word = 0; word < page_words; ++word) page[word] = value;
}

/// A hundred pages out of 1,024, at no constant stride. The two sets have no page in common.
constexpr std::size_t scattered_count = 100;
std::size_t scattered(std::size_t number, std::size_t set) {
  return (number * number % 251 * 2 + set) * 2;
}

/// Node 0 rewrites scattered pages, and node 1 reads them. From `change` on it reads other ones.
void exchange(int untimed_steps, int change) {
  const Words data = pages(1024);
  repeat(untimed_steps, [=](int worker, int step) {
    for (std::size_t at = 0; worker == 0 && at < 2 * scattered_count; ++at)
      fill(&data[scattered(at / 2, at % 2) * page_words], step + 1);
    meet();
    for (std::size_t at = 0; worker == 1 && at < scattered_count; ++at)
      expect(data[scattered(at, step < change ? 0 : 1) * page_words], step + 1, "a word");
  });
}

void settled() { exchange(warm_steps, 1000); }
void changing() { exchange(warm_steps + 6, warm_steps); }

/// Node 1 reads scattered pages again and again, and nobody writes them any more.
void constant() {
  const Words data = pages(1024);
  repeat(0, [=](int worker, int step) {
    for (std::size_t page = 0; worker == 0 && step == 0 && page < 1024; ++page)
      fill(&data[page * page_words], 7);
    meet();
    for (std::size_t page = 0; worker == 1 && page < 1024; page += 8)
      expect(data[page * page_words], 7, "a word");
  });
}

constexpr std::size_t row_pages = 64;
constexpr std::size_t rows = 256;

/// Node 0 writes a matrix, and node 1 then reads from it once.
template <class Read>
void read_once(Read read) {
  const Words data = pages(rows * row_pages);
  edgedsm::run(2, [=](int worker) {
    for (std::size_t page = 0; worker == 0 && page < rows * row_pages; ++page)
      data[page * page_words] = static_cast<long>(page + 1);
    if (worker == 0) edsm_roi_begin();
    meet();
    if (worker == 1) {
      read([=](std::size_t row, std::size_t column) {
        const std::size_t page = row * row_pages + column;
        expect(data[page * page_words], static_cast<long>(page + 1), "a word");
      });
    }
    meet();
    if (worker == 0) edsm_roi_end();
  });
}

void by_rows() {
  read_once([](auto visit) {
    for (std::size_t at = 0; at < rows * 20; ++at) visit(at / 20, at % 20);
  });
}

void by_columns() {
  read_once([](auto visit) {
    for (std::size_t at = 0; at < rows * 20; ++at) visit(at % rows, at / rows);
  });
}

/// Node 1 reads so many of the pages, in no order.
template <std::size_t Count>
void at_random() {
  read_once([](auto visit) {
    std::vector<std::size_t> order(rows * row_pages);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, std::mt19937(1));
    for (const std::size_t page : std::span(order).first(Count)) visit(0, page);
  });
}

/// Every worker writes its own word of each of node 0's pages, and reads its neighbour's.
void crowd() {
  constexpr std::size_t count = 512;
  const Words data = pages(count);
  repeat(warm_steps, [=](int worker, int step) {
    for (std::size_t page = 0; page < count; ++page) data[page * page_words + worker] = step + 1;
    meet();
    for (std::size_t page = 0; page < count; ++page)
      expect(data[page * page_words + (worker + 1) % edsm_slots()], step + 1, "a word");
  });
}

/// Rows of 16 pages at node 0. The two nodes take turns to rewrite the first half of each row. Node
/// 0 writes the second half in each step, and node 1 reads it.
void halves() {
  constexpr std::size_t count = 2048;
  const Words data = pages(count);
  const auto workers = static_cast<std::size_t>(edsm_slots() / 2);
  repeat(0, [=](int worker, int step) {
    const bool is_home = std::cmp_less(worker, workers);
    const auto each = [&](auto visit) {
      for (std::size_t row = 0; row < count; row += 16) {
        for (std::size_t at = worker % workers; at < 8; at += workers)
          visit(&data[(row + at) * page_words], &data[(row + 8 + at) * page_words]);
      }
    };
    each([&](Words first, Words second) {
      if (!is_home) expect(second[0], step, "the home's word");
      if (is_home == (step % 2 == 0)) fill(first, first[0] + 1);
    });
    meet();
    each([&](Words first, Words second) {
      if (is_home) second[0] = step + 1;
      if (is_home == (step % 2 == 0)) expect(first[1], step + 1, "a word that changes hands");
    });
  });
}

/// Node 1 writes a page alone in one epoch, and beside node 2 in the next.
void spoiled() {
  const Words data = pages(1);
  repeat(3 * warm_steps, [=](int worker, int step) {
    if (worker == 1) data[0] = step + 1;
    meet();
    if (worker != 0) data[worker] = step + 1;
    meet();
    if (worker == 0) expect(data[0] + data[1] + data[2], 3L * (step + 1), "the sum");
  });
}

/// One loop runs ten times in each step. Node 1 reads a page of node 0's in two of those turns, and
/// another in just one.
void bursts() {
  constexpr int turns = 10;
  constexpr std::size_t sets = 10;
  const Words data = pages(1024);
  const auto word = [=](std::size_t number) { return &data[scattered(number, 0) * page_words]; };
  repeat(2 * warm_steps, [=](int worker, int step) {
    for (int turn = 0; turn < turns; ++turn) {
      const auto each = [&](auto visit) {
        for (std::size_t set = 0; set < sets; ++set) {
          if (turn == 3 || turn == 4) visit(word(2 * set));
          if (turn == 6) visit(word(2 * set + 1));
        }
      };
      const long value = step * turns + turn;
      if (worker == 0) each([&](Words page) { fill(page, value); });
      meet();
      if (worker == 1) each([&](Words page) { expect(page[0], value, "a word"); });
      meet();
    }
  });
}

/// In each step one loop of node 1's reads another column of a matrix, which it has never seen.
/// From step `change` on, it reads only that column's first page.
void columns(int untimed_steps, int change) {
  constexpr std::size_t length = 40;
  const Words data = pages(length * row_pages);
  repeat(untimed_steps, [=](int worker, int step) {
    for (std::size_t page = 0; worker == 0 && step == 0 && page < length * row_pages; ++page)
      data[page * page_words] = static_cast<long>(page + 1);
    meet();
    for (std::size_t row = 0; worker == 1 && row < (step < change ? length : 1); ++row) {
      const std::size_t page = row * row_pages + 2 * static_cast<std::size_t>(step);
      expect(data[page * page_words], static_cast<long>(page + 1), "a word");
    }
  });
}

void habit() { columns(warm_steps, 1000); }
void broken_habit() { columns(warm_steps + 4, warm_steps); }

/// Node 1 reads the same far-flung pages after two different barriers. Only the second is timed.
void two_routines() {
  static edgedsm::Barrier other_barrier;
  constexpr std::size_t spread = 32;
  const Words data = pages(1024 * spread);
  edgedsm::run(2, [=](int worker) {
    for (long round = 1; round <= 2; ++round) {
      const auto word = [=](std::size_t at) {
        return &data[scattered(at, 0) * spread * page_words];
      };
      for (std::size_t at = 0; worker == 0 && at < scattered_count; ++at) *word(at) = round;
      if (worker == 0 && round == 2) edsm_roi_begin();
      round == 1 ? meet() : other_barrier.wait(2);
      for (std::size_t at = 0; worker == 1 && at < scattered_count; ++at)
        expect(*word(at), round, "a word");
      meet();
    }
    if (worker == 0) edsm_roi_end();
  });
}

/// Every node sweeps over the same locks, from the same place.
void convoy() {
  constexpr std::size_t count = 2000;
  const Words data = pages(count * 8 / page_words + 1);
  auto* const locks = edgedsm::allocate<edgedsm::Lock>(count, "locks", 0);
  repeat(0, [=](int worker, int step) {
    for (std::size_t at = 0; at < count; ++at) {
      const edgedsm::Guard guard(locks[at]);
      data[8 * at] = data[8 * at] + 1;
    }
    meet();
    if (worker == 0) expect(data[8 * (count - 1)], (step + 1L) * edsm_slots(), "a count");
  });
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"settled", settled},
                   {"changing", changing},
                   {"constant", constant},
                   {"by-rows", by_rows},
                   {"by-columns", by_columns},
                   {"dense", at_random<12000>},
                   {"sparse", at_random<500>},
                   {"crowd", crowd},
                   {"halves", halves},
                   {"spoiled", spoiled},
                   {"bursts", bursts},
                   {"habit", habit},
                   {"broken-habit", broken_habit},
                   {"two-routines", two_routines},
                   {"convoy", convoy}});
}
