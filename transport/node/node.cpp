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

}  // namespace

Node::Node(const Context& context, const Services& services, std::vector<Terms> terms)
    : context_(context),
      services_(services),
      peers_(context, std::move(terms)),
      locks_(context.pool, peers_, services.lock_events),
      performer_(context, services, peers_, locks_) {}

bool Node::is_calling_back() const { return calling_back == this; }

const Node* Node::exchange_calling_back(const Node* node) {
  return std::exchange(calling_back, node);
}

bool Node::receive(std::size_t link, ConstBytes bytes, Time now, bool patient,
                   wire::Checksum checksum) {
  const auto header = wire::peek(bytes);
  const NodeId source = node_id(header ? header->source : max_nodes);
  if (index(source) >= peers_.size() || source == peers_.self() ||
      header->token != peers_.terms(source).token_in || header->link != link) {
    ++foreign_frames_;
    return true;
  }
  const auto frame = wire::decode(bytes, checksum);
  if (!frame) {
    ++corrupt_frames_;
    return true;
  }

  Peer& peer = peers_[source];
  std::unique_lock performing(peer.performing, std::defer_lock);
  const bool calls_back = header->kind != wire::Kind::report && !Performer::is_bulk(*frame);
  if (calls_back && !acquire(performing, patient)) return false;
  std::optional<Sequence> sequence;
  peers_.update(peer, [&](Connection& connection) { sequence = connection.on_frame(*frame, now); });
  if (!sequence) return true;

  const CallingBack scope(this);
  performer_.perform(peer, frame->body);
  bool unblocked = false;
  peers_.update(peer, [&](Connection& connection) {
    connection.on_performed(header->kind, *sequence, now);
    unblocked = connection.has_unblocked();
  });
  if (!unblocked) return true;
  if (!performing) performing.lock();
  perform_unblocked(peer, now);
  return true;
}

void Node::perform_unblocked(Peer& peer, Time now) {
  std::unique_lock lock(peer.state);
  while (HeldFrame* held = peer.connection.take_unblocked()) {
    lock.unlock();
    performer_.perform(peer, held->body());
    lock.lock();
    peer.connection.on_performed(wire::Kind::request, held->sequence, now);
    held->release(context_.pool);
  }
  peers_.publish(peer);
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
      peers_.has_local_work = body.has_value();
    });
    if (!body) break;
    performer_.perform(self, *body);
  }
  return true;
}

bool Node::run_timers(Time now, bool patient) {
  const bool any_lost = run_peer_timers(now);
  return ring_alarm(now, patient) || any_lost;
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
  peers_.transmitting.take_each([&](NodeId node) {
    Peer& peer = peers_[node];
    const std::lock_guard lock(peer.state);
    peer.connection.transmit(now);
    peers_.publish_deadline(peer);
  });
}

void Node::close() {
  refusing_ = true;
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
  statistics.network.corrupt_frames += corrupt_frames_;
  statistics.network.foreign_frames += foreign_frames_;
  statistics.network.remapped_bytes += performer_.remapped_bytes();
  statistics.network.discarded_bytes += performer_.discarded_bytes();
}

}  // namespace multiedge
