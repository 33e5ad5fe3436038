// The OpenMP runtime's messages. They share one kind, and a verb tells them apart.
//
// Their handlers touch only private memory, and neither wait nor allocate.
#pragma once

#include "openmp/node.hpp"

namespace edgedsm::openmp {

enum class Verb : std::uint8_t {
  claim_job,
  leave_job,
  take_tickets,
  take_chunks,
  find_victim,
  claim_single,
  single_claimed,
  publish_copied,
  read_copied,
  await_progress,
  cancel,
  find_board,
  offer,
  steal,
  loot,
  task_done,
  count,
};

/// A stamp carries what the sender has released. The receiver must still acquire.
enum class Stamp : bool { without, with };

inline constexpr std::size_t most_message_bytes = 512;
using Arrival = void (*)(NodeId from, ConstBytes message);

void listen(Verb verb, Arrival arrival);
void send(NodeId to, Verb verb, ConstBytes message, Stamp stamp);

/// A static one of these has `Message::arrive(from)` called for each message of that type.
template <class Message>
struct Listening {
  Listening() {
    listen(Message::verb, [](NodeId from, ConstBytes bytes) { take<Message>(bytes).arrive(from); });
  }
};

/// For a thread that is `inside`, or a handler.
template <class Message>
void send(NodeId to, const Message& message, Stamp stamp = Stamp::without) {
  static_assert(sizeof(Message) <= most_message_bytes);
  send(to, Message::verb, bytes_of(message), stamp);
}

/// Sends `message`, whose `caller` this fills in, and waits for the reply.
template <class Message>
std::uint64_t ask(NodeId to, Message message, Stamp stamp = Stamp::without) {
  Call call;
  message.caller = messenger().caller(call);
  send(to, message, stamp);
  return messenger().wait(call);
}

}  // namespace edgedsm::openmp
