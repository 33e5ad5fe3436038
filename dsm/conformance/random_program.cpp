#include "random_program.hpp"

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "edgedsm/edgedsm.hpp"
#include "script.hpp"

namespace conformance {
namespace {

/// For each worker, how many of its steps are known to be done, over all phases. It travels with
/// every synchronisation, and so says what the memory model entitles a worker to see.
using Heard = std::array<std::uint8_t, max_random_workers>;

struct Guarded {
  edgedsm::Lock lock;
  Heard heard;
  int phase;
  /// In this phase.
  std::uint32_t writes;
};

struct Mailbox {
  edgedsm::Lock lock;
  edgedsm::Condition filled;
  edgedsm::Semaphore posted;
  Heard heard;
  int letters;
  edgedsm::Atomic<std::uint8_t> progress;
};

struct Shared {
  std::uint64_t seed;
  int workers;
  std::uint8_t* memory;
  edgedsm::Barrier barrier;
  std::array<Guarded, Script::max_locks> guarded;
  std::array<Mailbox, max_random_workers> mailboxes;
  edgedsm::Atomic<std::uint32_t> atomic_actions;
};

std::array<std::uint8_t, Script::max_bytes> static_memory;

/// One worker's run of the script, or main's view before and after.
class Player {
 public:
  Player(Shared& shared, int worker)
      : shared_(shared),
        script_(shared.seed, shared.workers),
        memory_(shared.memory),
        worker_(worker),
        versions_(script_.cells.size()),
        roles_(script_.cells.size()) {}

  void initialise() {
    for (std::size_t cell = 0; cell < versions_.size(); ++cell) write(cell, 0);
  }

  void play() {
    for (phase_ = 0; phase_ < script_.phases; ++phase_) {
      for (std::size_t cell = 0; cell < roles_.size(); ++cell)
        roles_[cell] = script_.role(cell, phase_);
      for (int step = 0; step < script_.steps; ++step) {
        publish(step);
        synchronise(script_.action(worker_, phase_, step));
        look_around(step);
      }
      script_.play(phase_, versions_);
      shared_.barrier.wait(script_.workers);
    }
  }

  void check_result() {
    std::uint32_t atomic_actions = 0;
    for (phase_ = 0; phase_ < script_.phases; ++phase_) {
      script_.play(phase_, versions_);
      for (int at = 0; at < script_.workers * script_.steps; ++at) {
        const Action action = script_.action(at / script_.steps, phase_, at % script_.steps);
        atomic_actions += action.kind == Action::Kind::atomics ? 1 : 0;
      }
    }
    for (std::size_t cell = 0; cell < versions_.size(); ++cell)
      check(cell, versions_[cell], "at the end");
    const std::uint32_t counted = shared_.atomic_actions.load();
    if (counted != atomic_actions)
      wrong("in the atomic counter", &shared_.atomic_actions, counted, atomic_actions);
  }

 private:
  [[noreturn]] void wrong(const char* when, const void* address, unsigned found,
                          unsigned expected) const {
    std::printf("FAILED: seed %" PRIu64
                ", %d workers: worker %d on node %d, phase %d, %s: %p holds %u, not %u\n",
                script_.seed, script_.workers, worker_, edsm_node(), phase_, when, address, found,
                expected);
    edsm_set_verified(0);
    std::exit(1);
  }

  void write(std::size_t cell, std::uint32_t version) {
    const Cell place = script_.cells[cell];
    for (std::uint32_t at = 0; at < place.bytes; ++at)
      memory_[place.offset + at] = script_.content(cell, version, at);
  }

  void check(std::size_t cell, std::uint32_t version, const char* when) const {
    const Cell place = script_.cells[cell];
    for (std::uint32_t at = 0; at < place.bytes; ++at) {
      const std::uint8_t found = memory_[place.offset + at];
      const std::uint8_t expected = script_.content(cell, version, at);
      if (found != expected) wrong(when, &memory_[place.offset + at], found, expected);
    }
  }

  void publish(int step) {
    for (std::size_t cell = 0; cell < roles_.size(); ++cell) {
      const Role role = roles_[cell];
      if (role.kind != Role::Kind::published || role.owner != worker_) continue;
      // A value that comes and goes a step early must never be seen, however it is flushed.
      if (role.step == step + 1 && cell % 3 == 0) write(cell, versions_[cell] + 100);
      if (role.step != step) continue;
      if (cell % 3 == 1) check(cell, versions_[cell], "before its own write");
      write(cell, versions_[cell] + 1);
    }
    heard_[worker_] = static_cast<std::uint8_t>(phase_ * script_.steps + step + 1);
  }

  void hear(const Heard& other) {
    for (int worker = 0; worker < script_.workers; ++worker)
      heard_[worker] = std::max(heard_[worker], other[worker]);
  }

  void synchronise(Action action) {
    Mailbox& own = shared_.mailboxes[worker_];
    const int before = (worker_ + script_.workers - 1) % script_.workers;
    Mailbox& next = shared_.mailboxes[(worker_ + 1) % script_.workers];
    switch (action.kind) {
      case Action::Kind::none:
        return;
      case Action::Kind::lock_and_read:
      case Action::Kind::lock_and_write:
        return use_lock(action.target, action.kind == Action::Kind::lock_and_write);
      case Action::Kind::atomics:
        own.progress.store(heard_[worker_]);
        shared_.atomic_actions.fetch_add(1);
        heard_[action.target] =
            std::max(heard_[action.target], shared_.mailboxes[action.target].progress.load());
        return;
      case Action::Kind::mailbox:
        return pass_letter(own, next);
      case Action::Kind::semaphore:
        next.posted.post();
        own.posted.wait();
        heard_[before] = std::max(heard_[before], heard_[worker_]);
        return;
    }
  }

  void pass_letter(Mailbox& own, Mailbox& next) {
    {
      const edgedsm::Guard guard(next.lock);
      next.heard = heard_;
      ++next.letters;
      next.filled.signal();
    }
    const edgedsm::Guard guard(own.lock);
    own.filled.wait(own.lock, [&] { return own.letters != 0; });
    --own.letters;
    hear(own.heard);
  }

  void use_lock(int lock, bool writing) {
    Guarded& guarded = shared_.guarded[lock];
    const edgedsm::Guard guard(guarded.lock);
    hear(guarded.heard);
    guarded.heard = heard_;
    if (std::exchange(guarded.phase, phase_) != phase_) guarded.writes = 0;
    for (std::size_t cell = 0; cell < roles_.size(); ++cell) {
      if (roles_[cell].kind != Role::Kind::locked || roles_[cell].owner != lock) continue;
      check(cell, versions_[cell] + guarded.writes, "under a lock");
      if (writing) write(cell, versions_[cell] + guarded.writes + 1);
    }
    if (writing) ++guarded.writes;
  }

  /// Reads a stretch of what it is entitled to: forwards, backwards, or at a stride.
  void look_around(int step) const {
    const std::uint64_t draw = script_.random(100, worker_, phase_, step);
    const std::size_t count = roles_.size();
    const std::size_t stride = std::array<std::size_t, 4>{1, 1, count - 1, 17}[draw % 4];
    std::size_t cell = (draw >> 8) % count;
    for (std::size_t left = (draw >> 32) % count; left != 0;
         --left, cell = (cell + stride) % count) {
      const Role role = roles_[cell];
      if (role.kind == Role::Kind::constant) check(cell, versions_[cell], "in a constant");
      if (role.kind == Role::Kind::published &&
          heard_[role.owner] > phase_ * script_.steps + role.step) {
        check(cell, versions_[cell] + 1, "in a write that it has heard of");
      }
    }
  }

  Shared& shared_;
  const Script script_;
  std::uint8_t* memory_;
  int worker_;
  int phase_ = 0;
  Heard heard_{};
  /// The model's, at the start of the phase.
  std::vector<std::uint32_t> versions_;
  std::vector<Role> roles_;
};

void play(void* shared) { Player(*static_cast<Shared*>(shared), edsm_worker()).play(); }

}  // namespace

void run_random_program(std::uint64_t seed, int workers) {
  const Script script(seed, workers);
  const std::uint64_t draw = script.random(101);
  const int placement = std::array<int, 4>{EDSM_FIRST_TOUCH, EDSM_CYCLIC, EDSM_BLOCK,
                                           static_cast<int>((draw >> 16) % edsm_nodes())}[draw % 4];
  const bool in_statics = (draw >> 8) % 5 == 0;
  std::uint8_t* memory = in_statics
                             ? static_memory.data()
                             : edgedsm::allocate<std::uint8_t>(script.bytes, "cells", placement);
  auto* shared = edgedsm::make_shared_object<Shared>(Shared{seed, workers, memory});
  Player(*shared, 0).initialise();

  if ((draw >> 24) % 4 != 0) {
    edsm_run(workers, play, shared);
  } else {  // one at a time, which takes the other kind of barrier
    for (int worker = 1; worker < workers; ++worker) edsm_start(play, shared);
    play(shared);
    for (int worker = 1; worker < workers; ++worker) edsm_join(worker);
  }

  Player(*shared, 0).check_result();
  edgedsm::destroy(shared);
  if (!in_statics) edsm_free(memory);
}

}  // namespace conformance
