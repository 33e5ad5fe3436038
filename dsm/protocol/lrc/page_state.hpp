// What lazy release consistency keeps for each page.
#pragma once

#include <array>
#include <cstdint>

#include "protocol/registry.hpp"

namespace edgedsm::lrc {

/// How many write notices a writer has made. An interval is named by the count at its end.
using Position = std::uint64_t;
/// A position for each writer.
using Timestamp = std::array<Position, max_nodes>;

inline constexpr multiedge::RegionId versions_region{first_protocol_id};
inline constexpr multiedge::RegionId notices_region{first_protocol_id + 1};

enum class State : std::uint8_t {
  /// Away from home, there is no valid copy. At home, no peer has a copy that a notice does not
  /// already condemn, so writes need no tracking.
  untracked,
  fetching,
  /// A notice came while the page was being fetched, so the fetch does not count.
  overtaken,
  /// Valid, and not writable.
  clean,
  /// Open for writing. It has a twin unless it is at home and known to need a notice.
  dirty,
  /// Dirty, and invalid as soon as its diff has been made.
  condemned,
};

struct PageState {
  std::byte* twin;
  State state;
  bool in_dirty_list : 1;
  /// The last time it was opened, it was written.
  bool written : 1;
  /// It had been written before it was opened this time.
  bool rewritten : 1;
  /// It was invalidated, and will probably be missed again after the next barrier, or this one.
  bool expected : 1;
  /// At home: a peer may want it sent with a grant.
  bool subscribed : 1;
  /// How many more times it may be fetched with any other miss, having been missed straight after
  /// a lock's acquire invalidated it.
  std::uint8_t heat : 3;
  /// Releases since it last changed, while it is kept open.
  std::uint8_t idle_releases;
  /// How many more times it may be fetched on history alone.
  std::uint8_t credit;
  /// In how many barrier epochs this node has written it since another node did, up to two.
  std::uint8_t solo_epochs;
  std::uint8_t last_written_epoch;
  /// The low bits of the read-ahead's age when a lock's acquire last invalidated it; zero if none
  /// has.
  std::uint16_t invalidated_at;
};
static_assert(sizeof(PageState) == 16);

/// What the parts of the protocol share. `pages` needs the mutex.
struct Node : BuiltInServices {
  explicit Node(const BuiltInServices& services)
      : BuiltInServices(services), pages(services.memory.pages()) {}

  bool is_home(Page page) const { return homes.known(page) == self; }
  bool stage(std::string_view name) const { return settings.stage(name, nodes); }
  /// Joins pages into runs, and gives each run this access.
  auto access_setter(Access access) {
    return RunJoiner([this, access](PageRun run) { memory.set_access(run, access); });
  }

  NodeId self = messenger.self();
  std::size_t nodes = messenger.nodes();
  PageTable<PageState> pages;
};

}  // namespace edgedsm::lrc
