#include "node/node.hpp"

namespace multiedge {
namespace {

/// The other models of thread-local storage may call malloc on first use.
[[gnu::tls_model("initial-exec")]] thread_local const Node* calling_back = nullptr;

class CallingBack {
 public:
  explicit CallingBack(const Node* node) : outer_(std::exchange(calling_back, node)) {}
  ~CallingBack() { calling_back = outer_; }
  CallingBack(const CallingBack&) = delete;
  CallingBack& operator=(const CallingBack&) = delete;

 private:
  const Node* outer_;
};

bool acquire(std::unique_lock<std::mutex>& lock, bool patient) {
  if (patient) lock.lock();
  return patient || lock.try_lock();
}

/// A group of frames shares the locks that each would take. It is small enough that its bytes are
/// still in the first-level cache, where the checksum has left them, when they are copied.
/// If other threads compete for those locks, it is better to take them less often.
constexpr std::size_t most_group_frames = 16;
constexpr std::size_t most_cached_bytes = 18 * 1024;

/// Whether `frame` may be performed together with the group that begins with `first`.
bool joins(const wire::Frame& first, const wire::Frame& frame) {
  const auto is_plain = [](const wire::Frame& one) {
    return Performer::is_bulk(one) || Performer::is_bulk_result(one);
  };
  // A frame whose fence covers the group would be copied aside to wait for it.
  return frame.header.source == first.header.source && frame.header.kind == first.header.kind &&
         frame.header.sequence - first.header.sequence <= frame.header.fence_distance &&
         is_plain(first) && is_plain(frame);
}

void note_performed(Connection& connection, wire::Kind kind, Sequence frame, bool has_borrowed,
                    Time now) {
  has_borrowed ? connection.on_lent(frame) : connection.on_performed(kind, frame, now);
}

}  // namespace

Node::Node(const Context& context, const Services& services, std::vector<Terms> terms)
    : context_(context),
      services_(services),
      peers_(context, std::move(terms)),
      locks_(context.pool, peers_, services.lock_events),
      to_all_{{context, services, peers_}, {context, services, peers_}},
      performer_(context, services, peers_, locks_, to_all_) {}

bool Node::is_calling_back() const { return calling_back == this; }

const Node* Node::exchange_calling_back(const Node* node) {
  return std::exchange(calling_back, node);
}

bool Node::is_from_a_peer(std::size_t link, ConstBytes bytes) const {
  const auto header = wire::peek(bytes);
  const NodeId source = node_id(header ? header->source : max_nodes);
  if (index(source) >= peers_.size() || source == peers_.self()) return false;
  const Terms& terms = peers_.terms(source);
  const bool is_multicast = header->kind == wire::Kind::multicast;
  return header->token == (is_multicast ? terms.multicast_token : terms.token_in) &&
         header->link == link;
}

std::size_t Node::receive(std::size_t link, std::span<const ConstBytes> frames, Time now,
                          bool patient, wire::Checksum checksum) {
  // Not an array of frames, whose constructors would cost a lone frame more than its group saves.
  union Group {
    Group() {}
    std::array<wire::Frame, most_group_frames> frames;
  } group;
  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t taken = 0;
  const auto hand_over = [&] {
    if (count != 0 && !receive_group(std::span(group.frames).first(count), now, patient))
      return false;
    taken += std::exchange(count, 0);
    bytes = 0;
    return true;
  };
  for (const ConstBytes arrived : frames) {
    const bool is_full =
        count == most_group_frames ||
        (bytes + arrived.size() > most_cached_bytes && !context_.tuning.has_many_receivers);
    if (is_full && !hand_over()) return taken;
    const bool from_a_peer = is_from_a_peer(link, arrived);
    const auto frame = from_a_peer ? wire::decode(arrived, checksum) : std::nullopt;
    if (count != 0 && !(frame && joins(group.frames[0], *frame)) && !hand_over()) return taken;
    if (frame && frame->header.kind == wire::Kind::multicast) {
      receive_multicast(*frame);
      ++taken;
    } else if (frame) {
      std::construct_at(&group.frames[count++], *frame);
      bytes += arrived.size();
    } else {
      ++(from_a_peer ? corrupt_frames_ : foreign_frames_);
      ++taken;
    }
  }
  hand_over();
  return taken;
}

bool Node::receive_group(std::span<const wire::Frame> frames, Time now, bool patient) {
  const wire::Kind kind = frames.front().header.kind;
  Peer& peer = peers_[node_id(frames.front().header.source)];
  std::unique_lock performing(peer.performing, std::defer_lock);
  const bool calls_back = kind != wire::Kind::report && !Performer::is_bulk(frames.front());
  if (calls_back && !acquire(performing, patient)) return false;

  // Zero stands for a frame that is not to be performed now.
  std::array<Sequence, most_group_frames> sequences;
  bool any = false;
  bool unblocked = false;
  peers_.update(peer, [&](Connection& connection) {
    for (std::size_t i = 0; i < frames.size(); ++i) {
      sequences[i] = connection.on_frame(frames[i], now).value_or(Sequence());
      any = any || sequences[i] != Sequence();
    }
    unblocked = connection.has_returned_loan();
  });
  if (!any && !unblocked) return true;

  const CallingBack scope(this);
  bool has_borrowed = false;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    if (sequences[i] == Sequence()) continue;
    has_borrowed = performer_.perform(peer, frames[i].body, frames[i].has_inner_fence(), now);
    invariant(!has_borrowed || frames.size() == 1, "a frame with reads is performed alone");
  }
  peers_.update(peer, [&](Connection& connection) {
    for (const Sequence sequence : std::span(sequences).first(frames.size())) {
      if (sequence != Sequence()) note_performed(connection, kind, sequence, has_borrowed, now);
    }
    unblocked = connection.has_returned_loan() || (any && connection.has_unblocked());
  });
  if (!unblocked) return true;
  if (!performing) performing.lock();
  perform_unblocked(peer, now);
  return true;
}

void Node::receive_multicast(const wire::Frame& frame) {
  wire::Record record;
  ConstBytes payload;
  for (wire::Records records(frame.body); records.next(record, payload);) {
    to_all_.receiver.on_part({RegionId{record.subject}, record.offset}, payload,
                             ToAllReceiver::Way::multicast);
  }
}

void Node::perform_unblocked(Peer& peer, Time now) {
  Connection& connection = peer.connection;
  std::unique_lock lock(peer.state);
  while (true) {
    if (const std::optional<Loan> loan = connection.take_returned_loan()) {
      lock.unlock();
      services_.regions.end_loan(loan->source, loan->bytes);
      lock.lock();
      if (loan->frame) connection.on_performed(wire::Kind::request, *loan->frame, now);
    } else if (HeldFrame* held = connection.take_unblocked()) {
      lock.unlock();
      const bool has_borrowed = performer_.perform(peer, held->body(), held->has_inner_fence, now);
      lock.lock();
      note_performed(connection, wire::Kind::request, held->sequence, has_borrowed, now);
      held->release(context_.pool);
    } else {
      return peers_.publish(peer);
    }
  }
}

bool Node::perform_local(bool patient) {
  if (!peers_.has_local_work) return false;
  Peer& self = peers_[peers_.self()];
  std::unique_lock performing(self.performing, std::defer_lock);
  if (!acquire(performing, patient)) return false;
  const CallingBack scope(this);
  // A handler that keeps sending to its own node must not keep this thread from the links.
  constexpr int most_frames = 32;
  for (int frames = 0; frames < most_frames; ++frames) {
    std::optional<ConstBytes> body;
    peers_.update(self, [&](Connection& connection) {
      body = connection.next_local_body();
      // The update sets it again if more is queued. No other thread need wait for this body.
      peers_.has_local_work = false;
    });
    if (!body) return true;
    // These frames are retired as soon as they have been performed, so none may borrow.
    performer_.perform(self, *body, true, Time());
  }
  peers_.has_local_work = true;  // the last frame has yet to be retired
  return true;
}

bool Node::run_timers(Time now, bool patient) {
  const bool any_lost = run_peer_timers(now);
  const bool any_ended = to_all_.sender.on_timer(now);
  return ring_alarm(now, patient) || any_lost || any_ended;
}

bool Node::ring_alarm(Time now, bool patient) {
  if (now < alarm_at_.load()) return false;
  // The alarm counts as a callback from the node itself, so it never overlaps with itself.
  std::unique_lock performing(peers_[peers_.self()].performing, std::defer_lock);
  if (!acquire(performing, patient) || now < alarm_at_.load()) return false;
  // Cleared first, so that the handler can set it again.
  alarm_at_ = never;
  const CallingBack scope(this);
  if (services_.alarm) services_.alarm();
  return true;
}

bool Node::run_peer_timers(Time now) {
  if (now < peers_.deadline.load()) return false;
  peers_.deadline = never;
  bool any_lost = false;
  peers_.for_each([&](Peer& peer) {
    if (const Time due = peer.deadline.load(); now < due) return advance_to(peers_.deadline, due);
    std::unique_lock state(peer.state);
    peer.deadline = never;
    if (peer.connection.on_timer(now)) {
      any_lost = true;
      state.unlock();
      to_all_.sender.give_up(Status::peer_lost);
      const std::lock_guard performing(peer.performing);
      const CallingBack scope(this);
      if (services_.failed) services_.failed(peer.id, Status::peer_lost);
      state.lock();
    }
    peers_.publish(peer);
  });
  return any_lost;
}

void Node::transmit(Time now) {
  if (to_all_.sender.wants_to_transmit()) to_all_.sender.transmit(now);
  const auto transmit_to = [&](NodeId node) {
    Peer& peer = peers_[node];
    const std::lock_guard lock(peer.state);
    if (node == peers_.self() || !peer.connection.wants_to_transmit()) return;
    peer.connection.transmit(now);
    peers_.publish_deadline(peer);
  };
  // Some node is probably waiting for a fenced operation, such as the grant of a lock, and each
  // frame that went to another node before it would take a system call.
  peers_.urgent.take_each(transmit_to);
  peers_.transmitting.take_each(transmit_to);
}

void Node::close() {
  refusing_ = true;
  to_all_.sender.give_up(Status::closed);
  peers_.for_each([&](Peer& peer) {
    const std::lock_guard performing(peer.performing);
    peers_.update(peer, [](Connection& connection) { connection.close(); });
  });
}

void Node::count(Statistics& statistics) const {
  statistics.node_count = peers_.size();
  peers_.for_each([&](Peer& peer) {
    if (peer.id == peers_.self()) return;
    const std::lock_guard lock(peer.state);
    statistics.network += peer.connection.counters();
    statistics.bytes_to[index(peer.id)] = peer.connection.counters().payload_bytes;
  });
  to_all_.sender.count(statistics.network);
  to_all_.receiver.count(statistics.network);
  statistics.network.corrupt_frames += corrupt_frames_;
  statistics.network.foreign_frames += foreign_frames_;
  statistics.network.remapped_bytes += performer_.remapped_bytes();
  statistics.network.discarded_bytes += performer_.discarded_bytes();
}

}  // namespace multiedge
