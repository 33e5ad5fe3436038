// Writes to all other nodes, which the writer sends once.
//
// A write is cut into numbered parts, a frame each. They go by multicast, and a node that misses
// some gets them over its connection. Where the network has no multicast, they go to the next node,
// and from there down a tree. Each node reports to the writer itself.
#pragma once

#include <bitset>

#include "core/run.hpp"
#include "node/peers.hpp"
#include "node/services.hpp"

namespace multiedge {

/// Any thread may call it.
class ToAllSender {
 public:
  ToAllSender(const Context& context, const Services& services, Peers& peers);
  ~ToAllSender();
  ToAllSender(const ToAllSender&) = delete;
  ToAllSender& operator=(const ToAllSender&) = delete;

  Handle write(RemoteAddress target, ConstBytes source, bool notifies);
  Status test(std::uint64_t operation) const;
  Handle last_issued() const;
  Status first_failure(std::uint64_t last) const;

  bool wants_to_transmit() const { return wants_to_transmit_; }
  void transmit(Time now);
  void on_report(NodeId from, const wire::PartsReport& report);
  /// Ends every write with `status`, and refuses new ones, once no outbox borrows from them.
  void give_up(Status status);

  Time deadline() const { return deadline_; }
  /// Returns whether it has ended any writes.
  bool on_timer(Time now);
  void count(NetworkCounters& counters) const;

 private:
  struct Write {
    Write* next;
    std::uint64_t operation;
    RemoteAddress target;
    ConstBytes source;
    bool notifies;
    Sequence first;  ///< its parts are those from this one up to `end`
    Sequence end;
  };
  struct Part {
    RemoteAddress target;
    wire::PartHead head;
    ConstBytes bytes;
  };
  /// What is known of one other node.
  struct Reader {
    Sequence base;      ///< it has all parts before this one
    Sequence repaired;  ///< those before this one have been sent again, if it lacked them
    std::uint32_t deaf_rounds = 0;
  };

  const Write& write_of(Sequence number) const;
  Part part_of(const Write& write, Sequence number) const;
  void multicast(const Part& part, Run& run);
  void close_run(Run& run);
  void send_to(NodeId node, const Part& part);
  /// Returns whether this report has shown that the node gets no multicast.
  bool repair(NodeId node, const wire::PartsReport& report);
  void advance();
  void query(NodeId node);
  void find_live_links();
  bool has_departed() const;
  void end_writes();

  const Context& context_;
  const Services& services_;
  Peers& peers_;
  const std::size_t part_bytes_;
  std::size_t window_parts_ = wire::max_window_parts;
  std::size_t window_runs_ = wire::max_window_parts;

  mutable std::mutex mutex_;
  Completions completions_;
  Write* oldest_ = nullptr;
  Write* newest_ = nullptr;
  std::vector<Reader> readers_;
  Sequence base_;           ///< every node has all parts before this one
  Sequence next_;           ///< the first that has not been sent
  Sequence end_;            ///< the first that no write has
  Sequence multicast_end_;  ///< parts from this one on went down the tree, or have yet to go
  bool multicasts_;
  Status refusal_ = Status::ok;

  std::bitset<wire::max_window_parts> ends_run_;  ///< by a part's number, while it is in flight
  std::size_t link_ = 0;
  LinkMask live_links_ = 0;
  Sequence links_found_at_;
  std::array<Outbox::Ticket, max_links> tickets_{};

  bool has_advanced_ = false;
  Time query_interval_{};
  std::atomic<Time> deadline_ = never;
  std::atomic<bool> wants_to_transmit_ = false;
  NetworkCounters counters_;
};

}  // namespace multiedge
