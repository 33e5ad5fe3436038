// Turns operations into records, and cuts the long ones to fit frames.
#pragma once

#include "core/completions.hpp"
#include "core/context.hpp"
#include "core/send_queue.hpp"

namespace multiedge {

/// Packs one operation: construct it, call one of the verbs, and then `finish`.
class Packer {
 public:
  Packer(SendQueue& queue, Completions& completions, const Tuning& tuning, Flags flags)
      : queue_(queue),
        completions_(completions),
        tuning_(tuning),
        flags_(flags),
        operation_(completions.issue()) {
    if (has(flags, Flags::backward_fence)) queue.fence_operation();
  }

  void write(RemoteAddress target, ConstBytes source);
  void write_scatter(RemoteAddress target, ConstBytes source, std::span<const Piece> pieces);
  void write_masked(RemoteAddress target, ConstBytes source, std::span<const std::uint64_t> mask);
  void read(RemoteAddress source, Bytes destination);
  void atomic(wire::Verb verb, RemoteAddress word, wire::Atomic operands, std::uint64_t* old);
  void message(wire::Verb verb, std::uint8_t subject, ConstBytes head, ConstBytes body);
  void lock_request(std::uint64_t key);
  /// One record, whose payload is `head` and then `body`. It must fit a frame.
  void single(wire::Verb verb, RemoteAddress at, ConstBytes head, ConstBytes body) {
    wire::put(wire::put(append(verb, at, head.size() + body.size()), head), body);
  }
  /// Bytes that the peer throws away, to time a link with.
  void sample(std::uint64_t bytes);

  /// Returns the operation's number.
  std::uint64_t finish() {
    queue_.newest().last_operation = operation_;
    queue_.end_operation(has(flags_, Flags::forward_fence));
    return operation_;
  }
  std::uint64_t payload_bytes() const { return payload_bytes_; }

 private:
  wire::Record record(wire::Verb verb, RemoteAddress at);
  std::byte* append(wire::Verb verb, RemoteAddress at, std::size_t payload_bytes) {
    return queue_.append(record(verb, at), payload_bytes);
  }
  std::size_t write_part(RemoteAddress target, ConstBytes rest);
  void write_evenly(RemoteAddress target, ConstBytes source);
  void ask_for_result(wire::Verb verb, RemoteAddress at, ConstBytes payload, std::size_t bytes);
  void notify_if_asked(RemoteAddress target, wire::Notify notify);

  SendQueue& queue_;
  Completions& completions_;
  const Tuning& tuning_;
  const Flags flags_;
  const std::uint64_t operation_;
  std::size_t records_ = 0;
  std::uint64_t payload_bytes_ = 0;
};

/// Packs a snapshot of `memory` as the part at `position` of an operation's result.
void pack_result(SendQueue& replies, std::uint32_t operation, std::uint64_t position,
                 ConstBytes memory);
/// The same, in frames that borrow `memory`.
void pack_lent_result(SendQueue& replies, std::uint32_t operation, std::uint64_t position,
                      ConstBytes memory);

}  // namespace multiedge
