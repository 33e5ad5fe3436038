// Cases in which a message that overtakes another would leave a stale value. Each makes one path
// long, so that loss or a slow link has something to delay.
#include <array>

#include "litmus.hpp"

namespace conformance {
namespace {

constexpr std::size_t kibi4 = 4096;

/// In each round, role 0 writes and role 2 then reads. Word goes by way of role 1, so no message
/// from the writer to the reader orders the two.
template <class Write, class Read>
void relay(Trial trial, Write write, Read read) {
  const Baton written(0);
  const Baton relayed(1);
  const Baton done(2);
  play(3, [=](int role) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        write(round);
        written.raise(round);
        done.await(round);
      } else if (role == 1) {
        written.await(round);
        relayed.raise(round);
      } else {
        relayed.await(round);
        read(round);
        done.raise(round);
      }
    }
  });
}

void late_notice(Trial trial) {
  const Pages ballast(8, node_of_role(2));
  const Pages data(1, node_of_role(0));
  relay(
      trial,
      [=](int round) {
        ballast.fill(kibi4, round);
        data.word(0) = round;
      },
      [=](int round) { expect(data.word(0), round, "a word whose notice is late", round); });
}

void late_diff(Trial trial, int home) {
  const Pages data(8, node_of_role(home));
  relay(
      trial, [=](int round) { data.fill(kibi4, round); },
      [=](int round) { data.check(kibi4, round, "a byte whose diff is late", round); });
}

/// The notices fill several frames, and the reader holds a few of the pages that they name.
void many_notices(Trial trial) {
  constexpr std::size_t written = 200;
  const Pages data(2 * written, node_of_role(1));
  relay(
      trial,
      [=](int round) {
        for (std::size_t page = 0; page < written; ++page) data.word(2 * page) = round;
      },
      [=](int round) {
        for (const std::size_t page : {3, 47, 71, 113, 139, 191}) {
          expect(data.word(2 * page), round, "a word with one of many notices", round);
        }
      });
}

/// The reader's first miss comes with so many reads, of pages that it used before, that they fill
/// several frames. Only a few of those pages have a diff on its way.
void wide_miss(Trial trial) {
  constexpr std::size_t used = 60;
  const Pages data(2 * used, node_of_role(1));
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  const int team = worker_of_role(2) >= edsm_slots() ? 3 * edsm_slots() : edsm_slots();
  edgedsm::run(team, [=](int worker) {
    const int role = role_of_worker(worker);
    for (int round = 1; round <= trial.rounds; ++round) {
      for (std::size_t page = 0; page < used; ++page) {
        if (role == 1) data.word(2 * page, 0) = round;
        if (role == 0) data.word(2 * page, 1) = round;
      }
      barrier->wait(team);
      for (std::size_t step = 0; role == 2 && step < used; ++step) {
        const std::size_t page = (used / 2 + step) % used;
        expect(data.word(2 * page, 1), round, "a word that came with a wide miss", round);
      }
      barrier->wait(team);
    }
  });
}

void rewrite(Trial trial) {
  const Pages data(4, node_of_role(1));
  relay(
      trial,
      [=](int round) {
        data.fill(kibi4, round + 100);
        release_now();
        data.fill(64, round);
      },
      [=](int round) { data.check(64, round, "a byte written in two intervals", round); });
}

/// Role 0's pages are dirty when role 2's notices for them come.
void own_writes(Trial trial) {
  constexpr std::size_t theirs = 1023;
  const Pages data(4, node_of_role(1));
  const Baton ready(0);
  const Baton written(2);
  play(3, [=](int role) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        data.fill(4 * theirs, round);
        written.await(round);
        data.check(4 * theirs, round, "its own byte, after a refetch", round);
        expect(data.word(0, theirs), round, "the other writer's word", round);
        ready.raise(round);
      } else if (role == 2) {
        for (std::size_t page = 0; page < data.count(); ++page) data.word(page, theirs) = round;
        written.raise(round);
        ready.await(round);
      }
    }
  });
}

/// The reader acquires while the writer's later notices, more than a small log holds, are landing.
void log_wraps(Trial trial) {
  const Pages data(1, node_of_role(0));
  const Pages ballast(4, node_of_role(2));
  const Pages later(48, node_of_role(1));
  const Baton written(0);
  const Baton relayed(1);
  const Baton done(2);
  const Baton settled(0);
  const Baton ready(2);
  play(3, [=](int role) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        settled.raise(round);
        ready.await(round);
        data.word(0) = round;
        written.raise(round);
        relayed.await(round);
        ballast.fill(kibi4, round);
        for (std::size_t page = 0; page < later.count(); page += 2) later.word(page) = round;
        release_now();
        done.await(round);
      } else if (role == 1) {
        written.await(round);
        relayed.raise(round);
      } else {
        settled.await(round);
        if (round > 1) expect(data.word(0), round - 1, "a word of the last round", round);
        ready.raise(round);
        pause_us(trial.draw(8000, round));
        relayed.await(round);
        expect(data.word(0), round, "a word whose notice is being overwritten", round);
        done.raise(round);
      }
    }
  });
}

/// While one worker of a node misses on a page, another applies a notice for it.
void overtaken_fetch(Trial trial) {
  struct Shared {
    edgedsm::Lock lock;
    std::uint32_t count = 0;
  };
  const Pages data(1, node_of_role(2));
  const Pages books(1, node_of_role(1));
  auto* shared = new (const_cast<std::uint8_t*>(books[0])) Shared;
  const Baton finished(0);
  data.fill(8, 0);
  const int bystander = edsm_nodes() > 1 ? edsm_nodes() : 2;
  play(bystander + 1, [=](int role) {
    for (int round = 1; role == 0 && round <= trial.rounds; ++round) {
      const edgedsm::Guard guard(shared->lock);
      if (round % 2 == 0) expect(data.word(0), shared->count, "a word under its lock", round);
      if (round == trial.rounds) finished.raise(1);
    }
    while (role == 1 && !finished.reached(1)) {
      const edgedsm::Guard guard(shared->lock);
      data.word(0) = ++shared->count;
    }
    while (role == bystander && !finished.reached(1)) {
      expect(data.word(0, 1), 0, "a constant", 0);
      pause_us(1);
    }
  });
}

/// Each worker starts the next and joins it, with no other synchronisation.
struct Descent {
  Pages data;
  int depth;
  int round;

  static void run(void* argument) {
    auto& descent = *static_cast<Descent*>(argument);
    const int depth = descent.depth;
    descent.data.check(kibi4, descent.round + depth, "a byte written before a start",
                       descent.round);
    descent.data.fill(kibi4, descent.round + ++descent.depth);
    if (depth < edsm_slots()) edsm_join(edsm_start(run, argument));
    descent.data.check(kibi4, descent.round + edsm_slots() + 1, "a byte written before a join",
                       descent.round);
  }
};

void start_and_join(Trial trial) {
  auto* descent = edgedsm::make_shared_object<Descent>(Descent{Pages(2, EDSM_CYCLIC), 0, 0});
  for (int round = 1; round <= trial.rounds; ++round) {
    *descent = {descent->data, 0, round};
    descent->data.fill(kibi4, round);
    Descent::run(descent);
  }
}

/// What `main` wrote before any other node had a worker is sent to each page's first toucher. So
/// this case tells most when it is the job's first.
void initial_contents(Trial trial) {
  const Pages data(3 * static_cast<std::size_t>(trial.rounds), EDSM_FIRST_TOUCH);
  data.fill(kibi4, 9);
  play(2, [=](int role) {
    for (int round = 0; role == 1 && round < trial.rounds; ++round) {
      const volatile std::uint8_t* page = data[3 * round + trial.draw(2, round)];
      for (std::size_t at = kibi4; at-- != 0;) expect(page[at], 9, "a byte that main set", round);
    }
  });
}

constexpr std::array cases{
    Case{"initial-contents", 12, "a first touch finds what main wrote", initial_contents},
    Case{"late-notice", 12, "a lock goes A, B, C ahead of A's notices", late_notice},
    Case{"late-diff", 12, "a reader fetches while a third node's diffs are on their way",
         [](Trial trial) { late_diff(trial, 1); }},
    Case{"home-waits", 12, "the home reads diffs that it has notice of",
         [](Trial trial) { late_diff(trial, 2); }},
    Case{"many-notices", 12, "one release's notices fill several frames", many_notices},
    Case{"wide-miss", 6, "one miss's reads fill several frames", wide_miss},
    Case{"rewrite", 12, "two intervals of one writer change the same bytes", rewrite},
    Case{"own-writes", 12, "a dirty page is invalidated and fetched again", own_writes},
    Case{"log-wraps", 8, "a writer's notices wrap around while a reader acquires", log_wraps},
    Case{"overtaken-fetch", 100, "a notice is applied while the page is being fetched",
         overtaken_fetch},
    Case{"start-and-join", 3, "starting and joining a worker carry its writes", start_and_join},
};

}  // namespace

std::span<const Case> ordering_cases() { return cases; }

}  // namespace conformance
