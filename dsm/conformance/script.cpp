#include "script.hpp"

#include <algorithm>
#include <array>

namespace conformance {
namespace {

enum Draw : std::uint8_t {
  shape,
  cell_size,
  cell_role,
  cell_step,
  cell_style,
  step_kind,
  worker_action
};

}  // namespace

std::uint64_t mix(std::uint64_t word) {
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

std::uint64_t Script::random(std::uint64_t a, std::uint64_t b, std::uint64_t c,
                             std::uint64_t d) const {
  std::uint64_t word = seed;
  for (const std::uint64_t part : {a, b, c, d}) word = mix(word + 0x9e3779b97f4a7c15 * (part + 1));
  return word;
}

Script::Script(std::uint64_t own_seed, int own_workers) : seed(own_seed), workers(own_workers) {
  std::uint64_t draws = 0;
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random(shape, draws++) % choices.size()];
  };
  phases = pick({2, 4, 7});
  steps = pick({1, 3, 8});
  locks = pick({1, 2, max_locks});
  bytes = pick({std::size_t{6000}, std::size_t{40000}, std::size_t{200000}, max_bytes});
  cluster_ = pick({1, 1, 4, 40});
  stickiness_ = pick({1, 3, 7});
  const std::uint32_t largest = std::max<std::uint32_t>(pick({3, 40, 700, 9000}), bytes / 400);
  for (std::uint32_t offset = 0; offset < bytes;) {
    const std::uint64_t draw = random(cell_size, cells.size());
    const std::uint32_t size = 1 + (draw >> 8) % (draw % 4 == 0 ? 3 : largest);
    cells.push_back({offset, std::min<std::uint32_t>(size, bytes - offset)});
    offset += size;
  }
}

Role Script::role(std::size_t cell, int phase) const {
  const std::uint64_t draw = random(cell_role, cell / cluster_, phase / stickiness_);
  const std::uint64_t now = random(cell_step, cell / cluster_, phase);
  if (draw % 8 < 2 || now % 8 == 0) return {Role::Kind::constant};
  if (draw % 8 == 2) return {Role::Kind::locked, static_cast<int>((draw >> 8) % locks)};
  return {Role::Kind::published, static_cast<int>((draw >> 8) % workers),
          static_cast<int>((now >> 8) % steps)};
}

Action Script::action(int worker, int phase, int step) const {
  // These two make each worker wait for its neighbour, so all take them together.
  const std::uint64_t common = random(step_kind, phase, step) % 10;
  if (common == 0) return {Action::Kind::mailbox};
  if (common == 1) return {Action::Kind::semaphore};
  const std::uint64_t draw = random(worker_action, worker, phase, step);
  if (draw % 8 == 0) return {Action::Kind::none};
  if (draw % 8 == 1) return {Action::Kind::atomics, static_cast<int>((draw >> 8) % workers)};
  return {draw % 8 < 4 ? Action::Kind::lock_and_read : Action::Kind::lock_and_write,
          static_cast<int>((draw >> 8) % locks)};
}

std::uint8_t Script::content(std::size_t cell, std::uint32_t version, std::uint32_t at) const {
  const std::uint64_t style = mix(seed + cell * cell_style);
  const std::uint32_t period = style % 4 == 0 ? 2 : 251;
  const std::uint32_t changing_every = std::array{1, 1, 4, 97}[(style >> 8) % 4];
  const std::uint32_t change = at % changing_every == 0 ? version % period : 0;
  return static_cast<std::uint8_t>((style >> 16) + at * 7 + change);
}

void Script::play(int phase, std::vector<std::uint32_t>& versions) const {
  std::array<std::uint32_t, max_locks> writes{};
  for (int worker = 0; worker < workers; ++worker) {
    for (int step = 0; step < steps; ++step) {
      const Action done = action(worker, phase, step);
      if (done.kind == Action::Kind::lock_and_write) ++writes[done.target];
    }
  }
  for (std::size_t cell = 0; cell < cells.size(); ++cell) {
    const Role played = role(cell, phase);
    if (played.kind == Role::Kind::published) ++versions[cell];
    if (played.kind == Role::Kind::locked) versions[cell] += writes[played.owner];
  }
}

}  // namespace conformance
