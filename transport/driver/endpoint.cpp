#include "multiedge/endpoint.hpp"

#include <stdexcept>

#include "driver/engine.hpp"

namespace multiedge {

Endpoint::Endpoint(Job& job, const Config& config)
    : engine_(std::make_unique<Engine>(job, config)) {}

Endpoint::~Endpoint() {
  // Callbacks may use this object for as long as the threads run.
  if (engine_->is_connected()) engine_->progress().stop();
}

void Endpoint::add_region(RegionId id, Bytes memory,
                          std::function<void(std::uint64_t, std::uint64_t)> before_read) {
  engine_->services().regions.add(id, memory, std::move(before_read));
}

void Endpoint::on_read_done(RegionId id,
                            std::function<void(std::uint64_t, std::uint64_t)> handler) {
  engine_->services().regions.on_read_done(id, std::move(handler));
}

void Endpoint::serve_in_place(RegionId id) { engine_->services().regions.serve_in_place(id); }

void Endpoint::on_message(HandlerId id, std::function<void(NodeId, ConstBytes)> handler) {
  const auto number = static_cast<std::size_t>(id);
  if (number >= max_handlers) {
    throw std::invalid_argument("handler " + std::to_string(number) + " is not below " +
                                std::to_string(max_handlers));
  }
  engine_->services().handlers[number] = std::move(handler);
}

void Endpoint::on_notification(std::function<void(NodeId, RemoteAddress, std::uint64_t)> handler) {
  engine_->services().notified = std::move(handler);
}

void Endpoint::on_lock(LockEvents events) {
  if (!events.granted || !events.wanted) {
    throw std::invalid_argument("lock events need both 'granted' and 'wanted'");
  }
  engine_->services().lock_events = std::move(events);
}

void Endpoint::on_error(std::function<void(NodeId, Status)> handler) {
  engine_->services().failed = std::move(handler);
}

void Endpoint::on_alarm(std::function<void()> handler) {
  engine_->services().alarm = std::move(handler);
}

void Endpoint::allow_overshoot() { engine_->services().allows_overshoot = true; }

void Endpoint::connect() { engine_->connect(); }

Handle Endpoint::write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) {
  if (!engine_->is_connected()) return {peer, Status::closed};
  return engine_->progress().write(peer, target, source, flags);
}

Handle Endpoint::write_to_all(RemoteAddress target, ConstBytes source, Flags flags) {
  return engine_->issue(all_nodes, flags,
                        [&](Node& node) { return node.write_to_all(target, source, flags); });
}

Handle Endpoint::write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                               std::span<const Piece> pieces, Flags flags) {
  return engine_->issue(peer, flags, [&](Node& node) {
    return node.write_scatter(peer, target, source, pieces, flags);
  });
}

Handle Endpoint::write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                              std::span<const std::uint64_t> mask, Flags flags) {
  return engine_->issue(peer, flags, [&](Node& node) {
    return node.write_masked(peer, target, source, mask, flags);
  });
}

Handle Endpoint::read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags) {
  return engine_->issue(peer, flags,
                        [&](Node& node) { return node.read(peer, source, destination, flags); });
}

Handle Endpoint::fetch_add(NodeId peer, RemoteAddress word, std::uint64_t addend,
                           std::uint64_t* old, Flags flags) {
  return engine_->issue(peer, flags, [&](Node& node) {
    return node.atomic(peer, wire::Verb::fetch_add, word, {addend, 0}, old, flags);
  });
}

Handle Endpoint::swap(NodeId peer, RemoteAddress word, std::uint64_t value, std::uint64_t* old,
                      Flags flags) {
  return engine_->issue(peer, flags, [&](Node& node) {
    return node.atomic(peer, wire::Verb::swap, word, {value, 0}, old, flags);
  });
}

Handle Endpoint::compare_swap(NodeId peer, RemoteAddress word, std::uint64_t expected,
                              std::uint64_t value, std::uint64_t* old, Flags flags) {
  return engine_->issue(peer, flags, [&](Node& node) {
    return node.atomic(peer, wire::Verb::compare_swap, word, {value, expected}, old, flags);
  });
}

Handle Endpoint::send(NodeId peer, HandlerId handler, ConstBytes head, ConstBytes body,
                      Flags flags) {
  return engine_->issue(peer, flags,
                        [&](Node& node) { return node.send(peer, handler, head, body, flags); });
}

Handle Endpoint::request_lock(LockId lock, Flags flags) {
  return engine_->issue(lock.manager, flags,
                        [&](Node& node) { return node.request_lock(lock, flags); });
}

Handle Endpoint::pass_lock(LockId lock, ConstBytes payload, Flags flags) {
  return engine_->issue(lock.manager, flags,
                        [&](Node& node) { return node.pass_lock(lock, payload, flags); });
}

bool Endpoint::withdraw_lock(std::uint64_t key, NodeId holder) {
  return engine_->is_connected() && engine_->node().locks().withdraw(key, holder);
}

bool Endpoint::drop_lock(LockId lock) {
  return !engine_->is_connected() || engine_->node().locks().drop(lock);
}

void Endpoint::flush() {
  if (engine_->is_connected()) engine_->progress().flush();
}

Status Endpoint::test(Handle handle) const {
  return engine_->is_connected() ? engine_->node().test(handle) : handle.refusal;
}

bool Endpoint::progress() { return engine_->is_connected() && engine_->progress().drive_once(); }

void Endpoint::glance() {
  if (engine_->is_connected()) engine_->progress().glance();
}

Status Endpoint::wait(Handle handle) { return engine_->wait(handle); }

void Endpoint::wait_until(Predicate done) {
  if (!engine_->is_connected()) throw std::logic_error("an endpoint connects before it waits");
  engine_->progress().wait_until(done);
}

void Endpoint::rest_until(Predicate done) {
  if (!engine_->is_connected()) throw std::logic_error("an endpoint connects before it waits");
  engine_->progress().rest_until(done);
}

void Endpoint::wake() {
  if (engine_->is_connected()) engine_->progress().wake();
}

void Endpoint::stall_until(Predicate done) {
  Epoch& stalls = engine_->stalls();
  for (std::uint32_t seen = stalls.get(); !done(); seen = stalls.get()) stalls.sleep(seen);
}

void Endpoint::begin_hush() {
  if (engine_->is_connected()) engine_->progress().begin_hush();
}

void Endpoint::end_hush() {
  if (engine_->is_connected()) engine_->progress().end_hush();
}

bool Endpoint::has_spare_core() const { return engine_->has_spare_core(); }

void Endpoint::end_stalls() { engine_->stalls().advance(); }

void Endpoint::set_alarm(std::chrono::nanoseconds from_now) {
  if (!engine_->is_connected())
    throw std::logic_error("an endpoint connects before it sets its alarm");
  engine_->progress().set_alarm(from_now);
}

void Endpoint::throttle() {
  if (!engine_->is_connected()) return;
  const Node& node = engine_->node();
  if (node.is_backed_up()) wait_until([&] { return node.has_room(); });
}

Status Endpoint::drain() { return engine_->drain(); }

void Endpoint::close() { engine_->close(); }

NodeId Endpoint::self() const { return engine_->job().self(); }

std::size_t Endpoint::nodes() const { return engine_->job().nodes(); }

void Endpoint::place_worker(std::size_t worker) {
  const std::vector<Cpus>& workers = engine_->placement().workers;
  if (worker < workers.size()) bind_this_thread(workers[worker]);
}

Statistics Endpoint::statistics() const { return engine_->statistics(); }

}  // namespace multiedge
