// A node with operations under way gets frames that have the right token and checksum, and are
// otherwise whatever the input says. It must not crash, leak, hang or reach outside its region.
#include <algorithm>
#include <bit>
#include <cstdlib>

#include "simulation.hpp"

namespace {

using namespace multiedge;

constexpr NodeId peer = node_id(1);

class Input {
 public:
  explicit Input(ConstBytes bytes) : rest_(bytes) {}
  bool empty() const { return rest_.empty(); }
  ConstBytes bytes(std::size_t most) {
    const ConstBytes taken = rest_.first(std::min(most, rest_.size()));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }
  template <class T>
  T take() {
    std::array<std::byte, sizeof(T)> raw{};
    wire::put(raw.data(), bytes(sizeof(T)));
    return std::bit_cast<T>(raw);
  }
  std::uint8_t octet() { return take<std::uint8_t>(); }
  /// Mostly close to `base`, where the interesting numbers are.
  template <class T>
  T near(T base) {
    const std::uint8_t step = octet();
    return step == UINT8_MAX ? take<T>() : static_cast<T>(base + step);
  }

 private:
  ConstBytes rest_;
};

std::vector<std::byte> make_report(Input& input, std::uint32_t first) {
  wire::Report report{.drained = input.octet(), .links = 2};
  for (std::size_t i = 0; i < 2; ++i) {
    report.link[i] = {input.near(first), input.near(first)};
    report.lane[i] = {input.near(first), static_cast<std::uint8_t>(input.octet() % 3)};
    report.lane[i].arrived[0] = input.near<std::uint64_t>(0);
  }
  std::vector<std::byte> body(report.encoded_bytes());
  report.encode(body.data());
  return body;
}

std::vector<std::byte> make_records(Input& input) {
  std::vector<std::byte> body;
  for (int records = 1 + input.octet() % 3; records != 0; --records) {
    wire::Record record{wire::Verb{static_cast<std::uint8_t>(input.octet() % 16)}, input.octet(), 0,
                        input.near<std::uint32_t>(0), input.near<std::uint64_t>(0)};
    if (record.verb == wire::Verb::message || record.verb == wire::Verb::lock_pass) {
      record.offset |= std::uint64_t{input.near<std::uint32_t>(0)} << 32;
    }
    const ConstBytes payload = input.bytes(input.octet());
    record.bytes = static_cast<std::uint16_t>(payload.size());
    for (const ConstBytes part : {wire::bytes_of(record), payload}) {
      body.insert(body.end(), part.begin(), part.end());
    }
  }
  return body;
}

void inject(Simulation& simulation, Input& input, wire::Kind kind) {
  const Terms& terms = simulation.node(0).peers().terms(peer);
  wire::Header header{.token = terms.token_in,
                      .source = 1,
                      .link = static_cast<std::uint8_t>(input.octet() % 2),
                      .link_sequence = input.near(terms.token_in),
                      .sequence = input.near(terms.token_in),
                      .performed = {input.near(terms.token_out), input.near(terms.token_out)},
                      .fence_distance = input.near<std::uint16_t>(0),
                      .kind = kind,
                      .asks = input.octet()};
  std::vector<std::byte> frame =
      kind == wire::Kind::report ? make_report(input, terms.token_out) : make_records(input);
  wire::seal(header, frame, {});
  const ConstBytes head = wire::bytes_of(header);
  frame.insert(frame.begin(), head.begin(), head.end());
  simulation.network().inject(node_id(0), header.link, frame);
}

void run(Pool& pool, Input input) {
  std::vector<std::byte> local(2000);
  Simulation simulation(
      pool, {.tuning = {.frame_bytes = 576, .peer_timeout = 100ms}, .wraps_soon = true});
  simulation.add_heaps(300);
  simulation.host(1).stopped_until = never;
  Node& node = simulation.node(0);
  Services& services = simulation.host(0).services;
  const auto echo = [&](NodeId from, ConstBytes bytes) {
    node.send(from, HandlerId{1}, bytes, {}, Flags::none);
  };
  services.handlers[0] = echo;
  services.notified = [](NodeId, RemoteAddress, std::uint64_t) {};
  services.lock_events = {[&](LockId, NodeId, ConstBytes payload) { echo(peer, payload); },
                          [&](LockId lock, NodeId) { node.pass_lock(lock, local, Flags::none); }};
  const RemoteAddress remote{RegionId{0}, 0};
  while (!input.empty()) {
    const std::uint8_t step = input.octet() % 8;
    if (step < 3) inject(simulation, input, wire::Kind{step});
    if (step == 3) node.write(peer, remote, local, Flags::none);
    if (step == 4) node.read(peer, remote, Bytes(local).last(input.octet()), Flags::none);
    if (step == 5) node.request_lock({node_id(input.octet() % 2), 0}, Flags::none);
    if (step == 6) node.test(node.last_issued(peer));
    simulation.run_for(step == 7 ? 200us * input.octet() : 1us);
  }
  // The peer now falls silent, so every operation must end one way or another.
  if (simulation.wait(0, node.last_issued(peer)) == Status::pending) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Pool pool(SIZE_MAX, [] {});
  run(pool, Input(std::as_bytes(std::span(data, size))));
  if (pool.used_bytes() != 0) std::abort();
  return 0;
}
