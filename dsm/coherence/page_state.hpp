// The states of a page under lazy release consistency.
#pragma once

#include <array>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

enum class State : std::uint8_t {
  // Away from the page's home.
  invalid,
  fetching,
  /// A notice came while the page was being fetched, so the fetch does not count.
  overtaken,
  /// Valid, and not writable.
  clean,
  /// Open for writing, with a twin.
  dirty,
  /// Dirty, and invalid as soon as its diff has been made.
  condemned,

  // At its home.
  /// A notice has been made for every copy that a peer has, so writes need no tracking.
  home_alone,
  /// Peers may have valid copies, so the page is not writable.
  home_shared,
  /// Open for writing. With a twin it gets a notice if it changes, and without one in any case.
  home_dirty,
};

inline constexpr std::array<std::string_view, 9> state_names{
    "invalid",   "fetching",   "overtaken",   "clean",     "dirty",
    "condemned", "home_alone", "home_shared", "home_dirty"};

constexpr std::string_view name_of(State state) {
  return state_names[static_cast<std::size_t>(state)];
}
constexpr bool at_home(State state) { return state >= State::home_alone; }
constexpr bool is_valid_copy(State state) { return state == State::clean || state == State::dirty; }
constexpr bool is_arriving(State state) {
  return state == State::fetching || state == State::overtaken;
}
constexpr bool is_open(State state) {
  return state == State::dirty || state == State::condemned || state == State::home_dirty;
}

struct Transition {
  State from;
  State to;
  bool operator==(const Transition&) const = default;
};

/// There are no others.
inline constexpr auto transitions = std::to_array<Transition>({
    {State::invalid, State::fetching},        // a miss, or a guess
    {State::invalid, State::clean},           // a parcel
    {State::fetching, State::clean},          // the page has come
    {State::fetching, State::overtaken},      // a notice
    {State::overtaken, State::invalid},       // the page has come, too late
    {State::clean, State::dirty},             // a write, or a guess
    {State::clean, State::invalid},           // a notice
    {State::clean, State::home_shared},       // the home has moved here
    {State::dirty, State::clean},             // a release
    {State::dirty, State::condemned},         // a notice
    {State::dirty, State::home_shared},       // the home has moved here
    {State::condemned, State::invalid},       // its diff has gone
    {State::condemned, State::dirty},         // a parcel
    {State::home_alone, State::home_shared},  // a peer reads it
    {State::home_alone, State::home_dirty},   // the same, but it stays open
    {State::home_shared, State::home_dirty},  // a write, or a guess
    {State::home_shared, State::clean},       // the home has moved away
    {State::home_dirty, State::home_alone},   // a release, with a notice
    {State::home_dirty, State::home_shared},  // a release, while peers may keep their copies
    {State::home_dirty, State::clean},        // the home has moved away
});

}  // namespace edgedsm
