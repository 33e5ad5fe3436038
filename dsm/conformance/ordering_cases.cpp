// Cases in which a message that overtakes another would leave a stale value. Each makes one path
// long, so that loss or a slow link has something to delay.
#include <array>
#include <memory>

#include "litmus.hpp"

namespace conformance {
namespace {

constexpr std::size_t kibi4 = 4096;

/// A lock for each round, which one role takes at the start and opens for another. Unlike a flag it
/// needs no fetch, so word of a write is a single frame, and can outrun the write.
class Gate {
 public:
  explicit Gate(Trial trial)
      : rounds_(trial.rounds), locks_(edgedsm::allocate<edgedsm::Lock>(rounds_)) {
    std::uninitialized_value_construct_n(locks_, rounds_);
  }
  void shut() const {
    for (int round = 0; round < rounds_; ++round) locks_[round].lock();
  }
  void open(int round) const { locks_[round - 1].unlock(); }
  void pass(int round) const { const edgedsm::Guard guard(locks_[round - 1]); }

 private:
  int rounds_;
  edgedsm::Lock* locks_;
};

/// How word of the writer's round gets to the reader. By way of role 1, no message from the writer
/// to the reader orders anything.
enum class Route : std::uint8_t { direct, by_role_1 };

struct Nothing {
  void operator()(int /*round*/) const {}
};

/// In each round role 0 does `write`, tells role 2, and does `go_on`. Role 2 then does `read`. On
/// the way, role 1 does `delay`.
template <class Write, class Read, class GoOn = Nothing, class Delay = Nothing>
void relay(Trial trial, Route route, Write write, Read read, GoOn go_on = {}, Delay delay = {}) {
  const std::array gates{Gate(trial), Gate(trial), Gate(trial)};
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  play(3, [=](int role) {
    gates[role].shut();
    barrier->wait(3);
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        write(round);
        gates[0].open(round);
        go_on(round);
        gates[2].pass(round);
        // Round robin would otherwise give the same frames to the slow link in every round.
        pause_us(trial.draw(500, round));
        for (std::size_t more = trial.draw(2, round, 1); more != 0; --more) release_now();
      } else if (role == 1) {
        if (route == Route::by_role_1) gates[0].pass(round);
        delay(round);
        gates[1].open(round);
      } else {
        gates[route == Route::direct ? 0 : 1].pass(round);
        read(round);
        gates[2].open(round);
      }
    }
  });
}

/// Writes that nobody reads. Their diffs, of a different length each round, fill a slow link.
class Ballast {
 public:
  Ballast(Trial trial, std::size_t pages, int role)
      : trial_(trial), pages_(pages, node_of_role(role)) {}
  void write(int round) const {
    pages_.fill(kibi4 - trial_.draw(512, round, pages_.count()), round);
  }

 private:
  Trial trial_;
  Pages pages_;
};

void late_notice(Trial trial) {
  const Ballast ballast(trial, 10, 2);
  const Pages data(1, node_of_role(0));
  relay(
      trial, Route::by_role_1,
      [=](int round) {
        ballast.write(round);
        data.word(0) = round;
      },
      [=](int round) { expect(data.word(0), round, "a word whose notice is late", round); });
}

void late_diff(Trial trial, int home, Route route) {
  const Ballast ballast(trial, 10, home);
  const Pages data(1, node_of_role(home));
  const auto bytes = [=](int round) { return kibi4 - trial.draw(2048, round); };
  relay(
      trial, route,
      [=](int round) {
        ballast.write(round);
        data.fill(bytes(round), round);
      },
      [=](int round) { data.check(bytes(round), round, "a byte whose diff is late", round); });
}

/// Every other page, so that each needs a notice of its own: together, several small frames.
class Scattered {
 public:
  static constexpr std::size_t count = 140;

  Scattered() : pages_(2 * count, node_of_role(1)) {}
  void write(std::uint32_t value) const {
    for (std::size_t at = 0; at < count; ++at) (*this)[at] = value;
  }
  volatile std::uint32_t& operator[](std::size_t at) const { return pages_.word(2 * at); }

 private:
  Pages pages_;
};

void many_notices(Trial trial) {
  const Scattered data;
  relay(
      trial, Route::by_role_1, [=](int round) { data.write(round); },
      [=](int round) {
        for (const std::size_t at : {23, 101}) {
          expect(data[at], round, "a word with one of many notices", round);
        }
      });
}

/// The reader acquires while the writer's later notices, more than a log of 512 holds, are landing.
void log_wraps(Trial trial) {
  const Scattered data;
  const Ballast ballast(trial, 12, 1);
  const Scattered later;
  relay(
      trial, Route::by_role_1, [=](int round) { data.write(round); },
      [=](int round) {
        for (const std::size_t at : {5, 31, 58, 84, 111, 137}) {
          expect(data[at], round, "a word whose notice is overwritten", round);
        }
      },
      [=](int round) {
        if (round % 2 == 1) return;  // the reader catches up
        ballast.write(round);
        for (int release = 0; release < 4; ++release) {
          later.write(4 * round + release);
          release_now();
        }
      },
      [=](int round) { pause_us(round % 2 == 1 ? 0 : trial.draw(5000, round)); });
}

/// The reader's miss asks for so much that it takes two frames. Its own diffs hold up the first for
/// longer than the writer's take.
void wide_miss(Trial trial) {
  const Ballast writers(trial, 8, 1);
  const Pages data(2 * 22, node_of_role(1));
  const Ballast readers(trial, 16, 0);
  relay(
      trial, Route::direct,
      [=](int round) {
        writers.write(round);
        for (std::size_t page = 0; page < data.count(); page += 2) data.word(page) = round;
      },
      [=](int round) {
        readers.write(round);
        release_now();
        data.prefetch();
        for (std::size_t page = 0; page < data.count(); page += 2) {
          expect(data.word(page), round, "a word that came with a wide miss", round);
        }
      });
}

void rewrite(Trial trial) {
  const Pages data(3, node_of_role(1));
  relay(
      trial, Route::direct,
      [=](int round) {
        data.fill(kibi4 - trial.draw(512, round), round + 100);
        release_now();
        data.fill(kibi4, round);
      },
      [=](int round) { data.check(kibi4, round, "a byte written in two intervals", round); });
}

/// Role 0's page is dirty when the home's notice for it comes, so it refetches with no version to
/// read.
void own_writes(Trial trial) {
  constexpr std::size_t theirs = kibi4 / 4 - 1;
  const Pages data(1, node_of_role(1));
  const Gate written(trial);
  const Gate checked(trial);
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  play(2, [=](int role) {
    (role == 0 ? checked : written).shut();
    barrier->wait(2);
    for (int round = 1; round <= trial.rounds; ++round) {
      if (role == 0) {
        const std::size_t bytes = 4 * theirs - trial.draw(512, round);
        data.fill(bytes, round);
        written.pass(round);
        data.check(bytes, round, "its own byte, after a refetch", round);
        expect(data.word(0, theirs), round, "the other writer's word", round);
        checked.open(round);
      } else {
        data.word(0, theirs) = round;
        written.open(round);
        checked.pass(round);
      }
    }
  });
}

/// Role 1 misses on one page after every lock. Word from the home, which may bring the page along,
/// reaches its node early, and then one of the three roles may write the page again.
void early_page(Trial trial) {
  const Pages data(1, node_of_role(0));
  const std::array gates{Gate(trial), Gate(trial), Gate(trial)};
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  // Enough for every node to manage one.
  static std::array<edgedsm::Condition, 16> unheard;
  data.fill(16, 0);
  play(3, [=](int role) {
    gates[role].shut();
    barrier->wait(3);
    std::array<std::uint32_t, 3> latest{};
    for (int round = 1; round <= trial.rounds; ++round) {
      const int writer = round % 4;
      if (writer < 3) latest[writer] = round;
      if (role == 0) {
        data.word(0, 3) = round;
        for (edgedsm::Condition& condition : unheard) condition.signal();
        if (writer == 0) data.word(0, 0) = round;
        gates[0].open(round);
        gates[1].pass(round);
      } else if (role == 2) {
        gates[0].pass(round);
        if (writer == 2) data.word(0, 2) = round;
        gates[2].open(round);
      } else {
        if (writer == 1) {
          pause_us(5000);
          data.word(0, 1) = round;
          release_now();
        }
        gates[2].pass(round);
        expect(data.word(0, 3), round, "a word that was sent early", round);
        for (std::size_t at = 0; at < latest.size(); ++at) {
          expect(data.word(0, at), latest[at], "a word written after its page was sent", round);
        }
        gates[1].open(round);
      }
    }
  });
}

/// At every barrier one node alone has a page to take over, so the nodes meet again at once.
void barrier_votes(Trial trial) {
  const Pages data(2 * (static_cast<std::size_t>(trial.rounds) + 2), node_of_role(1));
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  edgedsm::run(edsm_slots(), [=](int worker) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (worker == 0) {
        data.word(2 * round, 0) = round;
        data.word(2 * round + 2, 1) = round;
        release_now();
      }
      barrier->wait(edsm_slots());
      expect(data.word(2 * round), round, "a word whose home has moved", round);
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

constexpr std::array ordering_table{
    Case{"initial-contents", 12, "a first touch finds what main wrote", initial_contents},
    Case{"late-notice", 16, "a lock goes A, B, C ahead of A's notices", late_notice},
    Case{"late-diff", 16, "a reader fetches while a third node's diffs are on their way",
         [](Trial trial) { late_diff(trial, 1, Route::direct); }},
    Case{"home-waits", 12, "the home reads diffs that it has notice of",
         [](Trial trial) { late_diff(trial, 2, Route::by_role_1); }},
    Case{"many-notices", 4, "one release's notices fill several frames", many_notices},
    Case{"wide-miss", 16, "one miss's reads fill several frames", wide_miss},
    Case{"rewrite", 12, "two intervals of one writer change the same bytes", rewrite},
    Case{"own-writes", 12, "a dirty page is invalidated and fetched again", own_writes},
    Case{"early-page", 32, "a page that was sent ahead of a lock is written again", early_page},
    Case{"log-wraps", 4, "a writer's notices wrap around while a reader acquires", log_wraps},
    Case{"barrier-votes", 20, "a barrier's message overtakes the one before", barrier_votes},
    Case{"overtaken-fetch", 100, "a notice is applied while the page is being fetched",
         overtaken_fetch},
    Case{"start-and-join", 3, "starting and joining a worker carry its writes", start_and_join},
};

}  // namespace

std::span<const Case> ordering_cases() { return ordering_table; }

}  // namespace conformance
