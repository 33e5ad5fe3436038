#include "core/run.hpp"

#include <algorithm>

#include "core/invariant.hpp"

namespace multiedge {

bool Run::admits(std::size_t frame_bytes, std::size_t envelope_bytes) const {
  const std::size_t padded_bytes = std::max(longest_bytes_, frame_bytes);
  return frames_ < wire::max_run_frames && padded_bytes - shortest_bytes_ <= most_padding_bytes &&
         frames_ * (padded_bytes + envelope_bytes) + frame_bytes + envelope_bytes <=
             wire::max_run_bytes;
}

void Run::add(Outgoing& frame) {
  const std::size_t bytes = frame.bytes();
  shortest_bytes_ = frames_ == 0 ? bytes : std::min(shortest_bytes_, bytes);
  longest_bytes_ = std::max(longest_bytes_, bytes);
  (frames_++ == 0 ? first_ : last_->next) = &frame;
  last_ = &frame;
}

Outbox::Ticket Run::close(Outbox& outbox) {
  for (Outgoing* frame = first_; frame != last_; frame = frame->next) {
    frame->run_goes_on = true;
    frame->padding_bytes = static_cast<std::uint16_t>(longest_bytes_ - frame->bytes());
    invariant(frame->padding_bytes <= most_padding_bytes, "a run has little padding");
  }
  const Outbox::Ticket ticket = outbox.push(*first_, *last_, frames_);
  *this = {};
  return ticket;
}

}  // namespace multiedge
