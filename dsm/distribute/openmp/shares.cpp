#include "openmp/shares.hpp"

#include <algorithm>
#include <bitset>
#include <optional>

#include "openmp/counters.hpp"
#include "openmp/messages.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::openmp {
namespace {

/// Threads may be any number of `nowait` loops apart, so each request says which loop it means.
struct LoopName {
  std::uint64_t phase;
  /// Among the loops of its phase that have shares.
  std::uint64_t number;

  auto operator<=>(const LoopName&) const = default;
  bool follows(LoopName last) const {
    return phase == last.phase ? number == last.number + 1 : phase > last.phase && number == 0;
  }
};

struct Share {
  LoopName loop;
  Range left;
};

/// On thread 0's node: the threads whose shares have been found empty, so that a thief need not ask
/// every one.
struct Census {
  LoopName loop;
  std::bitset<max_workers> empty;
};

constinit std::optional<Mutex> shares_mutex;
constinit std::array<Share, max_workers> shares{};
constinit Census census{};

const distribute::AtStart makes_mutex([](Runtime& runtime) {
  shares_mutex.emplace(runtime.waiter);
});

struct TakeChunks {
  static constexpr Verb verb = Verb::take_chunks;
  Caller caller;
  LoopName loop;
  /// What the share holds before anybody has taken from it.
  Range whole;
  std::uint64_t most;
  std::int32_t owner;
  std::int32_t is_thief;

  // An owner leaves a loop only when its share is empty, so a thief that gets nothing loses no
  // chunk.
  Range take_here() const {
    const std::scoped_lock lock(*shares_mutex);
    Share& share = shares[owner];
    if (loop.follows(share.loop) && (share.left.empty() || loop.number == 0)) share = {loop, whole};
    invariant(is_thief != 0 || share.loop >= loop, "a thread's share of each loop is dealt");
    if (share.loop != loop || share.left.empty()) return {};
    const std::uint64_t count = std::clamp<std::uint64_t>(share.left.size() / 4, 1, most);
    if (is_thief != 0) {
      share.left.end -= count;
      return {share.left.end, share.left.end + count};
    }
    share.left.begin += count;
    return {share.left.begin - count, share.left.begin};
  }
  void arrive(NodeId) const { messenger().reply(caller, packed(take_here())); }
};

/// The answer is the thread to try next, or `threads` if there is none.
struct FindVictim {
  static constexpr Verb verb = Verb::find_victim;
  Caller caller;
  LoopName loop;
  std::int32_t empty;
  std::int32_t threads;

  void arrive(NodeId) const { messenger().reply(caller, find_here()); }
  int find_here() const {
    const std::scoped_lock lock(*shares_mutex);
    if (loop < census.loop) return threads;
    if (loop > census.loop) census = {loop};
    census.empty[empty] = true;
    for (int step = 1; step < threads; ++step) {
      if (!census.empty[(empty + step) % threads]) return (empty + step) % threads;
    }
    return threads;
  }
};

const Listening<TakeChunks> chunk_requests;
const Listening<FindVictim> victim_requests;

}  // namespace

Range take_from_shares(Member& me, std::uint64_t chunks, std::uint64_t most) {
  Loop& loop = me.loop;
  const LoopName name{me.phase, loop.number_with_shares};
  while (loop.victim != me.size) {
    const TakeChunks request{{},
                             name,
                             even_part(chunks, me.size, loop.victim),
                             std::min(most, largest_batch),
                             loop.victim,
                             loop.victim != me.number ? 1 : 0};
    const Range taken =
        loop.victim == me.number
            ? inside([request] { return request.take_here(); })
            : unpacked(ask_for_chunks(node_id(distribute::team_node_of(loop.victim)), request));
    if (!taken.empty()) return taken;
    // Of two threads, each knows who the other is.
    loop.victim = me.size != 2 ? static_cast<int>(ask_for_chunks(
                                     me.leading_node, FindVictim{{}, name, loop.victim, me.size}))
                  : loop.victim == me.number ? 1 - me.number
                                             : me.size;
  }
  return {};
}

}  // namespace edgedsm::openmp
