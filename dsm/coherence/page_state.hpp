// The names of a page's states under lazy release consistency, and the moves between them.
#pragma once

#include <array>

#include "edgedsm/policy.hpp"

namespace edgedsm {

inline constexpr std::array<std::string_view, 12> state_names{
    "invalid",  "fetching", "overtaken", "clean",      "dirty",       "condemned",
    "borrowed", "lent",     "recalling", "home_alone", "home_shared", "home_dirty"};

constexpr std::string_view name_of(State state) {
  return state_names[static_cast<std::size_t>(state)];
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
    {State::home_shared, State::home_alone},  // a blind guess, whose notice is owed
    {State::home_shared, State::clean},       // the home has moved away
    {State::home_dirty, State::home_alone},   // a release, with a notice
    {State::home_dirty, State::home_shared},  // a release, while peers may keep their copies
    {State::home_dirty, State::clean},        // the home has moved away
    {State::fetching, State::borrowed},       // the master copy has come
    {State::borrowed, State::clean},          // another node wants to read it
    {State::borrowed, State::invalid},        // another node wants to write it, or has
    {State::home_alone, State::lent},         // a peer borrows it
    {State::home_shared, State::lent},        // the same
    {State::lent, State::recalling},          // a miss at the home, or a guess
    {State::lent, State::home_shared},        // it has come back
    {State::recalling, State::home_shared},   // the same
});

}  // namespace edgedsm
