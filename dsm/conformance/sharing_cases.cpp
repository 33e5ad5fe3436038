// Cases about who has a copy of a page, and about several workers on one page or lock.
#include <array>

#include "litmus.hpp"

namespace conformance {
namespace {

using edgedsm::Barrier;
using edgedsm::make_shared_object;

/// Runs `body(worker, round, wait)` on every worker in each round; `wait()` is a barrier of all.
template <class Body>
void in_rounds(Trial trial, Body body) {
  auto* barrier = make_shared_object<Barrier>();
  edgedsm::run(edsm_slots(), [=](int worker) {
    const auto wait = [&] { barrier->wait(edsm_slots()); };
    for (int round = 1; round <= trial.rounds; ++round) {
      body(worker, round, wait);
      wait();
    }
  });
}

void interleaved_bytes(Trial trial) {
  constexpr int bytes = 1024;
  const Pages data(1, EDSM_FIRST_TOUCH);
  in_rounds(trial, [=](int worker, int round, auto wait) {
    for (int at = 0; at < bytes; ++at) {
      if ((at + round) % edsm_slots() == worker) data[0][at] = round + at;
    }
    wait();
    for (int at = 0; at < bytes; ++at) {
      expect(data[0][at], static_cast<std::uint8_t>(round + at), "an interleaved byte", round);
    }
  });
}

void same_value(Trial trial) {
  const Pages data(1, node_of_role(1));
  in_rounds(trial, [=](int worker, int round, auto wait) {
    const std::uint32_t value = round * 0x01020304U;
    if (worker == 0 || trial.draw(4, round, worker) != 0) data.word(0) = value;
    wait();
    expect(data.word(0), value, "a word that several workers set alike", round);
  });
}

/// All workers touch each fresh page at once. Two homes for it would lose one's writes.
void first_touch(Trial trial) {
  const Pages data(2 * static_cast<std::size_t>(trial.rounds) + 1, EDSM_FIRST_TOUCH);
  in_rounds(trial, [=](int worker, int round, auto wait) {
    data.word(2 * round, worker) = round + worker;
    wait();
    for (int other = 0; other < edsm_slots(); ++other) {
      expect(data.word(2 * round, other), round + other, "a word of a fresh page", round);
    }
  });
}

std::array<std::uint32_t, 64 * 1024> zero_statics;
std::array<std::uint32_t, 16 * 1024> initialised_statics{1, 2, 3};

/// A node writes pages that it alone has used, and only then does another read them.
void first_read(Trial trial) {
  const Pages data(trial.rounds + 1, EDSM_CYCLIC);
  const std::uint32_t before = initialised_statics[2]++;
  in_rounds(trial, [=](int worker, int round, auto wait) {
    expect(initialised_statics[2], before + 1, "a static that main set", round);
    std::uint32_t& in_statics = zero_statics[round * 1024 % zero_statics.size()];
    for (std::uint32_t value = round; value < round + 3U; ++value) {
      if (worker == worker_of_role(round % edsm_nodes())) data.word(round) = in_statics = value;
      wait();
      expect(data.word(round), value, "a word that its home wrote", round);
      expect(in_statics, value, "a static", round);
      wait();
    }
  });
}

/// The reader has copies that it has never touched, by a hint or by reading ahead.
void prefetched(Trial trial) {
  constexpr std::size_t pages = 16;
  const Pages data(pages, node_of_role(1));
  data.fill(4, 0);
  in_rounds(trial, [=](int worker, int round, auto wait) {
    if (worker == 0 && round % 2 == 0) data.prefetch();
    for (std::size_t page = 0; worker == 0 && page < pages / 2; ++page) {
      expect(data.word(page), round - 1, "a word before its change", round);
    }
    wait();
    for (std::size_t page = 0; worker == edsm_slots() - 1 && page < pages; ++page) {
      data.word(page) = round;
    }
    wait();
    if (worker == 0) expect(data.word(pages / 2 + round % 8), round, "a prefetched word", round);
  });
}

/// Each page keeps one writer for long enough to move to it, and then gets another.
void moving_homes(Trial trial) {
  const Pages data(6, EDSM_CYCLIC);
  data.fill(4, 0);
  in_rounds(trial, [=](int worker, int round, auto wait) {
    for (std::size_t page = 0; page < data.count(); ++page) {
      const auto writer = static_cast<int>(trial.draw(edsm_slots(), page, (round + page) / 4));
      if (worker == writer) data.word(page) = data.word(page) + 1;
    }
    wait();
    const std::size_t page = trial.draw(data.count(), round, worker);
    expect(data.word(page), round, "a word whose home moves", round);
  });
}

/// On two nodes, one worker passes a lock while another keeps writing the same page.
void busy_page(Trial trial) {
  const Pages data(1, node_of_role(2));
  auto* lock = make_shared_object<edgedsm::Lock>();
  auto* finished = make_shared_object<edgedsm::Atomic<int>>();
  data.fill(64, 0);
  const int first_writer = edsm_nodes() > 1 ? edsm_nodes() : 2;
  play(first_writer + 2, [=](int role) {
    if (role < 2) {
      for (int round = 1; round <= trial.rounds; ++round) {
        const edgedsm::Guard guard(*lock);
        data.word(0) = data.word(0) + 1;
        pause_us(1);
      }
      finished->fetch_add(1);
    } else if (role >= first_writer) {
      volatile std::uint32_t& own = data.word(0, 1 + role - first_writer);
      for (std::uint32_t count = 0; finished->load() != 2; pause_us(1)) {
        for (int burst = 0; burst < 5000; ++burst) {
          expect(own, count, "its own count, during releases", 0);
          own = ++count;
        }
      }
    }
  });
  expect(data.word(0), 2 * static_cast<std::uint64_t>(trial.rounds), "the count under the lock", 0);
}

/// Three workers of one node keep a lock busy, and stop only when another node has had its turns.
void fair_lock(Trial trial) {
  struct Shared {
    edgedsm::Lock lock;
    int remote_turns = 0;
  };
  auto* shared = make_shared_object<Shared>();
  const int remote = edsm_nodes() > 1 ? 1 : 3;
  play(2 * edsm_nodes() + 2, [=](int role) {
    if (role != remote && node_of_role(role) != 0) return;
    for (int turn = 0;; ++turn) {
      const edgedsm::Guard guard(shared->lock);
      if (shared->remote_turns == trial.rounds) return;
      if (role == remote) expect(shared->remote_turns++, turn, "the count of its turns", turn);
      pause_us(1);
    }
  });
}

/// Role 1 falls far behind role 0's notices while it is the home of a page that it has yet to
/// touch, and that role 0 has read. Its later write must still reach role 0.
void lagging_home(Trial trial) {
  const Pages scattered(64, node_of_role(2));
  const Baton read(0);
  const Baton written(1);
  auto* fresh = make_shared_object<Pages>(scattered);
  play(2, [=](int role) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        *fresh = Pages(1, node_of_role(1));
        [[maybe_unused]] const std::uint32_t unspecified = fresh->word(0);
        for (std::size_t page = 0; page < scattered.count(); page += 2)
          scattered.word(page) = round;
        read.raise(round);
        written.await(round);
        expect(fresh->word(0), round, "a word that a lagging home wrote", round);
      } else {
        read.await(round);
        expect(scattered.word(2 * (round % 32)), round, "a word whose notice is gone", round);
        fresh->word(0) = round;
        written.raise(round);
      }
    }
  });
}

/// Role 1 loses role 0's notices at every barrier, while a page that it has never touched moves
/// from it to role 0. The page is far from any that role 1 has fetched.
void lagging_move(Trial trial) {
  const Pages scattered(64, node_of_role(0));
  const Pages wide(4096, node_of_role(1));
  const std::size_t page = wide.count() / 2;
  in_rounds(trial, [=](int worker, int round, auto wait) {
    if (worker == worker_of_role(node_of_role(1))) scattered.prefetch();
    wait();
    if (worker == 0) wide.word(page) = round;
    for (std::size_t at = 0; worker == 0 && at < scattered.count(); at += 2) {
      scattered.word(at) = round;
    }
    wait();
    if (round == trial.rounds) expect(wide.word(page), round, "a word whose home moved", round);
  });
}

/// A home changes words and changes them back, while a peer fetches their pages for other words.
/// The peer must not keep the passing value, and its own later write of that value must arrive.
void restored_word(Trial trial) {
  constexpr std::uint32_t usual = 7;
  constexpr std::uint32_t passing = 9;
  const Pages pages(trial.rounds > 4 ? 512 : 8, 0);
  const auto set = [=](std::size_t word, std::uint32_t value) {
    for (std::size_t page = 0; page < pages.count(); ++page) pages.word(page, word) = value;
  };
  const auto check = [=](std::size_t word, std::uint32_t value, const char* what, int round) {
    for (std::size_t page = 0; page < pages.count(); ++page)
      expect(pages.word(page, word), value, what, round);
  };
  in_rounds(trial, [=](int worker, int round, auto wait) {
    const bool peer = worker == edsm_slots() - 1;
    if (worker == 0) set(0, usual);
    if (worker == 0) set(1, round);
    wait();
    for (int pass = 0; worker == 0 && pass < 20; ++pass) {
      set(0, pass % 2 == 0 ? passing : usual);
      pause_us(200);
    }
    if (peer) check(1, round, "a word beside a changing one", round);
    wait();
    if (peer) round % 2 == 0 ? check(0, usual, "a restored word", round) : set(0, passing);
    wait();
    if (worker == 0 && round % 2 == 1)
      check(0, passing, "a word set to a value that it once passed", round);
    wait();
  });
}

constexpr std::array sharing_table{
    Case{"restored-word", 2, "a word changes and changes back while its page is fetched",
         restored_word},
    Case{"bytes", 6, "workers write interleaved bytes of one page", interleaved_bytes},
    Case{"same-value", 8, "several workers write the same value to one word", same_value},
    Case{"first-touch", 12, "all workers touch a fresh page at once", first_touch},
    Case{"first-read", 4, "a home's pages and the statics are read for the first time", first_read},
    Case{"prefetched", 6, "pages that were fetched ahead are invalidated", prefetched},
    Case{"moving-homes", 16, "pages change their only writer", moving_homes},
    Case{"busy-page", 30, "a worker writes a page during its node's releases", busy_page},
    Case{"fair-lock", 10, "local hand-offs do not keep a lock from another node", fair_lock},
    Case{"lagging-home", 4, "a node that has lost notices writes a page of its own", lagging_home},
    Case{"lagging-move", 4, "a page moves from a home that has lost its notices", lagging_move},
};

}  // namespace

std::span<const Case> sharing_cases() { return sharing_table; }

}  // namespace conformance
