// `sparse [PAGES [ROUNDS]]`: in each round every worker changes one word on each page, and then
// reads all the workers' words. Little changes, so the payload in the statistics shows how much
// more than that the protocol moves.
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>

#include "edgedsm/edgedsm.hpp"

namespace {

constexpr long words_a_page = 4096 / sizeof(std::int64_t);
constexpr long most = 1 << 20;

edgedsm::Barrier barrier;
edgedsm::Lock result_lock;
long wrong_words = 0;

/// Differs from round to round, and from place to place.
std::int64_t value_of(long round, long word) { return round * most * words_a_page + word; }

void work(int worker, std::int64_t* words, long pages, long rounds) {
  const int workers = edsm_slots();
  long wrong = 0;
  if (worker == 0) edsm_roi_begin();
  barrier.wait(workers);
  for (long round = 1; round <= rounds; ++round) {
    for (long word = worker; word < pages * words_a_page; word += words_a_page) {
      words[word] = value_of(round, word);
    }
    barrier.wait(workers);
    for (long first = 0; first < pages * words_a_page; first += words_a_page) {
      for (long word = first; word < first + workers; ++word) {
        wrong += words[word] != value_of(round, word);
      }
    }
    barrier.wait(workers);
  }
  if (worker == 0) edsm_roi_end();
  const edgedsm::Guard guard(result_lock);
  wrong_words += wrong;
}

}  // namespace

int main(int argc, char** argv) {
  const long pages = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 400;
  const long rounds = argc > 2 ? std::strtol(argv[2], nullptr, 10) : 150;
  if (argc > 3 || std::min(pages, rounds) < 1 || std::max(pages, rounds) > most ||
      edsm_slots() > words_a_page) {
    fmt::print(stderr, "usage: sparse [PAGES [ROUNDS]], each from 1 to {}, on up to {} workers\n",
               most, words_a_page);
    return 2;
  }
  auto* words = edgedsm::allocate<std::int64_t>(pages * words_a_page);
  edgedsm::run(edsm_slots(), [=](int worker) { work(worker, words, pages, rounds); });
  edsm_set_verified(wrong_words == 0);
  return wrong_words == 0 ? 0 : 1;
}
