// The kinds of message between nodes. Each message struct names one of these as its `kind`.
#pragma once

#include "edgedsm/protocol.hpp"

namespace edgedsm {

enum class Kind : std::uint8_t {
  reply,
  find_homes,
  homes_found,
  place,
  heap_request,
  heap_answer,
  small_blocks,
  renewal,
  packed_diffs,
  lock_request,
  lock_forward,
  lock_grant,
  lock_inquiry,
  flush,
  barrier_round,
  noted_barrier_round,
  barrier_arrival,
  end_of_roster,
  cond_give_up,
  cond_wait,
  cond_signal,
  long_wait,
  start_request,
  start,
  finished,
  join,
  openmp,
  errand,
  end_of_runtime,

  // A job has one protocol, so the built-in ones may use the numbers that a library would.
  transfer = first_protocol_id,
  notices_request,
  notices,
  fetch_request,
  fetch_answer,
  fetched_in_place,
  fetch_refusal,
  moves,
  offered_homes,
  subscribe,
  parcel,
  watch,
  update,
  atomic_request,
  atomics_recall,
  atomics_returned,
  recall,
  returned,
  end_of_protocols,

  // The runtime's own again.
  mark = 64,
  early_stamp,
  hand_over,
  verdict,
  signal_action,
  signal,
  protect,
  mapping_table,
  exit,
  stop,
  inquiry,
  stale_read,
  publish,
  right_request,
  right_turn,
  right_recall,
  right_answer,
  right_done,
  spill,
  spilled,
  locks_destroyed,
  lock_farewell,
  lock_withdrawal,
  count,
};
static_assert(Kind::end_of_runtime <= Kind::transfer);
static_assert(Kind::end_of_protocols <= Kind::mark);
static_assert(static_cast<std::size_t>(Kind::count) <= multiedge::max_handlers);

/// The cause under which the statistics show a message's bytes.
constexpr multiedge::Flags cause_of(Kind kind) {
  switch (kind) {
    case Kind::transfer:
    case Kind::fetch_request:
    case Kind::fetch_answer:
    case Kind::fetched_in_place:
    case Kind::fetch_refusal:
    case Kind::recall:
    case Kind::returned:
    case Kind::subscribe:
    case Kind::parcel:
      return traffic::page;
    case Kind::packed_diffs:
    case Kind::watch:
    case Kind::update:
      return traffic::diff;
    case Kind::notices_request:
    case Kind::notices:
      return traffic::notice;
    case Kind::lock_inquiry:
    case Kind::locks_destroyed:
    case Kind::lock_withdrawal:
    case Kind::cond_give_up:
    case Kind::early_stamp:
    case Kind::cond_wait:
    case Kind::cond_signal:
    case Kind::long_wait:
    case Kind::atomic_request:
    case Kind::atomics_recall:
    case Kind::publish:
    case Kind::right_request:
    case Kind::right_recall:
      return traffic::lock;
    case Kind::barrier_round:
    case Kind::noted_barrier_round:
    case Kind::barrier_arrival:
    case Kind::end_of_roster:
      return traffic::barrier;
    default:
      return traffic::other;
  }
}

}  // namespace edgedsm
