#include "link/intake.hpp"

#include "link/causality.hpp"

namespace multiedge {

Intake::Taken Intake::receive(Time before, bool patient) {
  std::unique_lock lock(receiving_, std::defer_lock);
  if (patient) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return {};
  }
  const Inlet::Received batch = inlet_.receive();
  const std::size_t taken = batch.frames.empty() ? 0 : hand_over(batch, patient);
  // A busy ring may never be found empty. But once as many frames as it holds (a lap) have been
  // taken, all that arrived before the lap began are gone, so it counts as drained up to then.
  lap_frames_ += taken;
  const bool empty = batch.drained && taken == batch.frames.size();
  if (empty || lap_frames_ >= facts_.capacity_frames + Link::batch_frames) {
    note_drained(empty ? before : lap_began_at_);
    lap_began_at_ = before;
    lap_frames_ = 0;
  }
  return {taken != 0, batch.trouble};
}

std::size_t Intake::hand_over(const Inlet::Received& batch, bool patient) {
  after_frames_arrive();
  const std::size_t taken =
      stopped_ ? batch.frames.size()
               : node_.receive(link_, batch.frames, clock_.now(), patient, facts_.checksum);
  std::size_t bytes =
      taken * (facts_.overhead_bytes + (batch.had_run_headers ? facts_.run_overhead_bytes : 0));
  for (const ConstBytes frame : batch.frames.first(taken)) bytes += frame.size();
  frames_ += taken;
  bytes_ += bytes;
  runs_ += batch.runs;
  run_frames_ += batch.run_frames;
  inlet_.release(taken);
  if (const bool left = taken < batch.frames.size(); left != left_frames_) left_frames_ = left;
  return taken;
}

void Intake::glance(Time before) {
  const std::unique_lock lock(receiving_, std::try_to_lock);
  if (lock && !left_frames_ && !inlet_.has_frames()) note_drained(before);
}

void Intake::stop() {
  const std::lock_guard lock(receiving_);
  stopped_ = true;
}

void Intake::count(LinkCounters& counters) const {
  counters.rx_frames += frames_.get();
  counters.rx_bytes += bytes_.get();
  counters.rx_runs += runs_.get();
  counters.rx_run_frames += run_frames_.get();
}

}  // namespace multiedge
