#include "openmp/messages.hpp"

#include "runtime/runtime.hpp"

namespace edgedsm::openmp {
namespace {

/// Followed by the message, and perhaps a stamp.
struct Envelope {
  static constexpr Kind kind = Kind::openmp;
  Verb verb;
  std::uint8_t unused = 0;
  std::uint16_t bytes;
};

constinit std::array<Arrival, static_cast<std::size_t>(Verb::count)> arrivals{};

const distribute::AtStart mailbox([](Runtime& runtime) {
  node_messenger = &runtime.messenger;
  messenger().on<Envelope>([](NodeId from, const Envelope& envelope, ConstBytes body) {
    messenger().read_stamp(from, body.subspan(envelope.bytes));
    arrivals[static_cast<std::size_t>(envelope.verb)](from, body.first(envelope.bytes));
  });
});

}  // namespace

void listen(Verb verb, Arrival arrival) { arrivals[static_cast<std::size_t>(verb)] = arrival; }

void send(NodeId to, Verb verb, ConstBytes message, Stamp stamp) {
  Messenger& node = messenger();
  const bool stamped = stamp == Stamp::with && to != node.self();
  std::array<std::byte, most_message_bytes + sizeof(Messenger::StampBuffer)> buffer;
  Bytes room = buffer;
  put(room, message);
  if (stamped) room = room.subspan(node.write_stamp(to, room).size());
  // The fence keeps stamped messages in order, and behind the release that they announce.
  node.send(to, Envelope{.verb = verb, .bytes = static_cast<std::uint16_t>(message.size())},
            {buffer.data(), room.data()}, stamped ? Flags::backward_fence : Flags::none);
}

}  // namespace edgedsm::openmp
