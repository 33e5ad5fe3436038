#include "launch/program_signals.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "cluster.hpp"

namespace edgedsm::command {
namespace {

/// Ample time for a busy machine to run the parent, and short beside a scheduler's grace period.
constexpr double hold_seconds = 0.25;

}  // namespace

void ProgramSignals::take_post(std::string_view post) {
  std::uint64_t taken = 0;
  if (post.size() != sizeof taken) throw std::runtime_error("a node posted a bad set of signals");
  std::memcpy(&taken, post.data(), sizeof taken);
  taken_ |= taken;
}

bool ProgramSignals::pass_on(const Received& received, double now) {
  const int signal = received.signal;
  if ((taken_ & bit_of(signal)) == 0) return false;
  passed_on_ |= bit_of(signal);
  if (received.from_terminal) {
    nodes_.signal(signal, true);
    return true;
  }
  // A second one that comes the same way merges with the first, as it may in the kernel.
  const Held& held =
      held_.try_emplace(signal, Held{received.by_parent, now + hold_seconds}).first->second;
  if (held.by_parent != received.by_parent) {
    held_.erase(signal);
    nodes_.signal(signal, true);
  }
  return true;
}

double ProgramSignals::advance(double now) {
  double next = never;
  std::erase_if(held_, [&](const auto& entry) {
    const auto& [signal, held] = entry;
    held.due <= now ? nodes_.signal(signal, false) : void(next = std::min(next, held.due));
    return held.due <= now;
  });
  return next;
}

}  // namespace edgedsm::command
