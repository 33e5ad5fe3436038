#include "core/receive_window.hpp"

#include <algorithm>

#include "core/invariant.hpp"

namespace multiedge {

ReceiveWindow::~ReceiveWindow() {
  const auto release_all = [&](HeldFrame* frame) {
    while (frame != nullptr) std::exchange(frame, frame->next)->release(pool_);
  };
  release_all(unblocked_);
  if (waiting_ == nullptr) return;
  if (waiting_frames_ != 0) std::ranges::for_each(*waiting_, release_all);
  pool_.destroy(waiting_);
}

void ReceiveWindow::on_arrival(Sequence frame) {
  invariant(!is_beyond(frame) && !has_arrived(frame), "a frame enters its window once");
  arrived_[slot(frame)] = true;
  end_ = std::max(end_, frame + 1);
  while (missing_ < end_ && arrived_[slot(missing_)]) ++missing_;
}

void ReceiveWindow::hold(Sequence frame, Sequence after, const wire::Frame& whole) {
  invariant(unperformed_ < after && after <= frame,
            "a frame is held only for earlier ones that are yet to be performed");
  const ConstBytes body = whole.body;
  if (waiting_ == nullptr) waiting_ = pool_.make<Waiting>();
  HeldFrame*& list = (*waiting_)[slot(after)];
  list = new (pool_.allocate(sizeof(HeldFrame) + body.size()))
      HeldFrame{list, frame, body.size(), whole.has_inner_fence()};
  wire::put(reinterpret_cast<std::byte*>(list + 1), body);
  ++waiting_frames_;
}

void ReceiveWindow::on_performed(Sequence frame) {
  invariant(frame >= unperformed_ && arrived_[slot(frame)] && !performed_[slot(frame)],
            "a frame is performed once, after it has arrived");
  performed_[slot(frame)] = true;
  while (performed_[slot(unperformed_)]) {
    performed_[slot(unperformed_)] = false;
    arrived_[slot(unperformed_)] = false;
    ++unperformed_;
    if (waiting_frames_ == 0) continue;
    for (HeldFrame*& list = (*waiting_)[slot(unperformed_)]; list != nullptr; --waiting_frames_) {
      HeldFrame* held = std::exchange(list, list->next);
      held->next = std::exchange(unblocked_, held);
    }
  }
}

HeldFrame* ReceiveWindow::take_unblocked() {
  return unblocked_ != nullptr ? std::exchange(unblocked_, unblocked_->next) : nullptr;
}

void ReceiveWindow::describe(wire::Report::Lane& lane) const {
  const std::uint64_t span = end_ - missing_;
  lane.base = missing_.low();
  lane.words = static_cast<std::uint8_t>((span + 63) / 64);
  std::fill_n(lane.arrived.begin(), lane.words, 0);
  for (std::uint64_t i = 0; i < span; ++i) {
    lane.arrived[i / 64] |= static_cast<std::uint64_t>(arrived_[slot(missing_ + i)]) << (i % 64);
  }
}

}  // namespace multiedge
