#include "virtual/epoch_book.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace multiedge::virtual_time {
namespace {

constexpr std::size_t book_bytes = EpochBook::most_workers * sizeof(WorkerEpochs);
/// Cold caches have been seen to make computing up to this many times longer. What lasts longer
/// still is other work, such as a loop on a flag.
constexpr Time::rep most_inflation = 10;

Time in_proportion(Time time, Time by, Time over) {
  return Time(
      static_cast<Time::rep>(static_cast<__int128_t>(time.count()) * by.count() / over.count()));
}

}  // namespace

void WorkerEpochs::coarsen() {
  for (std::size_t at = 0; at < most_entries; at += 2) {
    const Computing first = std::exchange(entries[at], {});
    const Computing second = std::exchange(entries[at + 1], {});
    entries[at / 2] = {first.time + second.time, first.steps + second.steps};
  }
  ++shift;
}

EpochBook::EpochBook() : file_(memfd_create("multiedge-epochs", 0), "cannot make a file") {
  checked(ftruncate(file_.get(), book_bytes), "cannot size the book of epochs");
  map(file_.get());
}

EpochBook::EpochBook(int descriptor) {
  map(descriptor);
  close(descriptor);
}

EpochBook::~EpochBook() { munmap(workers_, book_bytes); }

void EpochBook::map(int descriptor) {
  void* const start = mmap(nullptr, book_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  checked(start == MAP_FAILED ? -1 : 0, "cannot map the book of epochs");
  madvise(start, book_bytes, MADV_DONTDUMP);
  workers_ = static_cast<WorkerEpochs*>(start);
}

void Allowance::follow(WorkerEpochs* epochs) {
  *this = Allowance();
  epochs_ = epochs;
}

Time Allowance::limit() const {
  if (epochs_->ended >= epochs_->expected) return measured_;
  const Computing& reference = epochs_->entries[epochs_->ended >> epochs_->shift];
  const auto more_steps = static_cast<Time::rep>(steps_ - std::min(steps_, reference.steps));
  const Time allowed = reference.time + more_steps * reference.time_a_step;
  return std::min(measured_, std::max(allowed, measured_ - (most_inflation - 1) * allowed));
}

// The worker's earlier epochs set the pace, so that the charge is spread over the epoch. They count
// for little if they were short beside this one, since a slow pace would leave a lump for its end.
Time Allowance::charge(Time cpu) {
  if (epochs_ == nullptr) return cpu;
  measured_ += cpu;
  const Time ahead = epochs_->ended < epochs_->expected
                         ? epochs_->entries[epochs_->ended >> epochs_->shift].time
                         : Time();
  const Time paced =
      epochs_->charged == epochs_->measured
          ? measured_
          : in_proportion(measured_, epochs_->charged + ahead, epochs_->measured + ahead);
  const Time due = std::max(charged_, std::min(paced, limit()));
  return due - std::exchange(charged_, due);
}

Time Allowance::end_epoch() {
  if (epochs_ == nullptr) return {};
  WorkerEpochs& epochs = *epochs_;
  const std::uint64_t next = epochs.ended + 1;
  if (next < epochs.expected && next >> epochs.shift == epochs.ended >> epochs.shift) {
    epochs.ended = next;
    return {};
  }
  const Time rest = std::max(limit() - charged_, Time());
  if (epochs.expected == 0) {
    if (epochs.ended >> epochs.shift == WorkerEpochs::most_entries) epochs.coarsen();
    Computing& entry = epochs.entries[epochs.ended >> epochs.shift];
    entry.time += measured_;
    entry.steps += steps_;
  }
  epochs.ended = next;
  epochs.measured += measured_;
  epochs.charged += charged_ + rest;
  follow(epochs_);
  return rest;
}

}  // namespace multiedge::virtual_time
