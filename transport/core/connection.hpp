// The state machine of one connection. It has no I/O, clock, thread or lock of its own: frames and
// the time go in; frames, completions and a deadline come out.
#pragma once

#include "core/completions.hpp"
#include "core/context.hpp"
#include "core/loans.hpp"
#include "core/packer.hpp"
#include "core/path.hpp"
#include "core/per_link.hpp"
#include "core/probe_timer.hpp"
#include "core/receiver.hpp"
#include "core/send_queue.hpp"

namespace multiedge {

class Connection {
 public:
  /// The most bytes of results that a node may have asked one peer for and not yet received. It
  /// bounds the copies that the peer keeps for this node.
  static constexpr std::uint64_t result_credit_bytes = 4 * wire::max_read_bytes;

  Connection(const Context& context, const Terms& terms);

  // Operations and replies going out: connection.cpp.

  /// Packs an operation by calling `pack` with a `Packer`, and returns its number.
  template <class Pack>
  std::uint64_t issue(Flags flags, const Pack& pack) {
    Packer packer(requests(), completions_, context_.tuning,
                  is_local() ? flags | Flags::copy : flags);
    pack(packer);
    const bool fenced = context_.tuning.strict || has(flags, Flags::both_fences);
    ++(fenced ? counters_.fenced_ops : counters_.unfenced_ops);
    counters_.payload_bytes += packer.payload_bytes();
    counters_.tagged_bytes[tag_of(flags)] += packer.payload_bytes();
    return packer.finish();
  }
  /// Sends a record of the transport's own, which is not counted as an operation.
  void tell(wire::Verb verb, RemoteAddress at, ConstBytes head, ConstBytes body, Flags flags) {
    if (refusal_ != Status::ok) return;
    Packer packer(requests(), completions_, context_.tuning, flags);
    packer.single(verb, at, head, body);
    packer.finish();
    release();
  }
  /// Lets everything issued so far go without waiting for more.
  void release() { requests().release(); }
  std::uint64_t unsent_frames() const { return lanes_[0].queue.unsent_frames(); }
  /// Someone waits for `operation`, so its acknowledgement must not be delayed.
  void await(std::uint64_t operation);
  /// Sends data over `links` only, while one of them is alive.
  void confine(LinkMask links) { confined_ = links; }

  void reply(std::uint32_t operation, std::uint64_t position, ConstBytes memory);
  /// Replies from `memory` itself, which is `source`. The read goes on until `take_returned_loan`
  /// gives it back.
  void lend(std::uint32_t operation, std::uint64_t position, RemoteAddress source,
            ConstBytes memory);
  void reply(wire::Record record);
  void reply_failure(std::uint32_t operation, Status status, std::uint64_t forfeited_bytes);
  /// Whether more replies are queued than a peer that keeps to its credit could have asked for.
  bool is_overdrawn() const;

  // Replies coming in.

  void on_result(const wire::Record& record, ConstBytes result);
  /// True the first time that the operation fails.
  bool on_failure(const wire::Record& record);

  // Frames coming in: feedback.cpp.

  /// Returns the frame's number if the caller must now perform it and call `on_performed`.
  std::optional<Sequence> on_frame(const wire::Frame& frame, Time now);
  void on_performed(wire::Kind lane, Sequence frame, Time now) {
    receiver_.on_performed(lane, frame, now);
  }
  /// In place of `on_performed`, for a request frame whose reads have taken loans.
  void on_lent(Sequence frame) {
    if (refusal_ == Status::ok) loans_.end_frame(frame);
  }
  /// A read whose reply has arrived. If it names a frame, the caller calls `on_performed` for it.
  std::optional<Loan> take_returned_loan() { return loans_.take(replies().first_unperformed()); }
  bool has_returned_loan() { return loans_.has_one(replies().first_unperformed()); }
  bool has_unblocked() { return receiver_.requests().has_unblocked(); }
  HeldFrame* take_unblocked() { return receiver_.requests().take_unblocked(); }

  // Frames going out: transmit.cpp.

  bool wants_to_transmit() const;
  /// Puts every frame that may go into the outbox of a link.
  void transmit(Time now);
  /// For a node's connection to itself: the next body to perform, now that the last one has been.
  std::optional<ConstBytes> next_local_body();

  // Time and the end: connection.cpp.

  Time deadline() const;
  /// True when it has just ended the operations of a lost peer.
  bool on_timer(Time now);
  /// Ends the connection. No outbox may still hold a frame of it.
  void close();
  /// Why no more operations are taken, or `ok`.
  Status refusal() const { return refusal_; }

  const Completions& completions() const { return completions_; }
  const NetworkCounters& counters() const { return counters_; }
  std::size_t incomplete_bytes() const {
    return lanes_[0].queue.queued_bytes() + completions_.expected_bytes();
  }
  LinkMask live_links() const { return live_; }
  bool is_alive(std::size_t link) const { return (live_ & only(link)) != 0; }

 private:
  struct Lane {
    SendQueue queue;
    std::size_t lost_frames = 0;
    /// The peer has been asked to tell at once when the frames before this are performed.
    Sequence asked{};
  };

  SendQueue& requests() { return lanes_[0].queue; }
  SendQueue& replies() { return lanes_[1].queue; }
  Lane& lane(wire::Kind kind) { return lanes_[wire::lane_of(kind)]; }
  Outbox& outbox(std::size_t link) const { return context_.rails[link].outbox; }
  bool is_local() const { return terms_.self == terms_.peer; }
  LinkMask all_links() const { return first_links(paths_.size()); }
  void release_result(std::size_t bytes);
  bool is_outstanding() const;
  Time probe_deadline() const;
  bool end_if_departed(Time now);
  void end();

  void on_acknowledgement(const wire::Header& header, Time now);
  void on_arrived(Lane& lane, QueuedFrame& frame, Time now);
  void on_report(const wire::Report& report, Time now);
  Time note_arrivals(const Path& path, const wire::Report& report, Time now);
  void note_losses(Time now);
  void judge_paths(LinkMask stalled, Time heard_through, Time now);
  void retire_oldest(Lane& lane, Pool::Batch& blocks);

  void resend_lost(wire::Kind kind, Time now);
  void send_new(wire::Kind kind, Time now);
  bool has_credit(const Lane& lane, const QueuedFrame& frame) const;
  void mark_sent(Lane& lane, const QueuedFrame& frame);
  std::optional<std::size_t> schedule(const QueuedFrame& frame);
  std::uint8_t asks_for(wire::Kind kind, const QueuedFrame& frame, const Path& path);
  void send_data(wire::Kind kind, QueuedFrame& frame, std::size_t link, Outgoing& out, Time now);
  bool must_ask_for_awaited() const;
  void send_reports(Time now);
  void address(Outgoing& frame, std::size_t link);

  const Context& context_;
  const Terms terms_;
  NetworkCounters counters_;
  Completions completions_;
  std::array<Lane, wire::lanes> lanes_;
  Loans loans_{context_.pool};
  PerLink<Path> paths_;
  Receiver receiver_;
  ProbeTimer probe_timer_;

  LinkMask live_;
  LinkMask confined_ = ~LinkMask{0};
  LinkMask probes_due_ = 0;
  Turn turn_;
  std::size_t report_link_ = 0;
  Time revival_at_ = never;  ///< when the dead links are next probed
  Time revival_interval_{};

  std::uint64_t sent_operation_ = 0;     ///< it and all before it have been sent in full
  std::uint64_t awaited_operation_ = 0;  ///< the last that someone waits for
  std::uint64_t asked_operation_ = 0;    ///< the last whose acknowledgement will not be delayed
  bool expects_wait_ = false;            ///< the last burst was waited for, so the next may be
  bool blocked_ = false;                 ///< frames wait for a window to open
  std::uint64_t unasked_frames_ = 0;
  std::uint64_t results_in_flight_bytes_ = 0;
  Sequence failures_end_;  ///< reply frames from this one on report no failure

  Status refusal_ = Status::ok;
  Time end_at_ = never;
};

}  // namespace multiedge
