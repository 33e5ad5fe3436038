#include <algorithm>
#include <deque>
#include <memory>
#include <utility>

#include "netbench/round.hpp"

namespace bench {
namespace {

using multiedge::Flags;

/// One end of a flow. A node serves all of its ends from one thread.
class End {
 public:
  End(Round& round, std::size_t peer)
      : round_(round), station_(round.station), layout_(round.layout), peer_(peer) {}
  virtual ~End() = default;

  /// Whether `step` has anything to do.
  virtual bool ready() const = 0;
  virtual void step() = 0;
  virtual bool done() const = 0;

 protected:
  struct Batch {
    std::uint64_t end;
    double issued_at;
  };

  /// `issue(operation, flags)` issues one. `closed` says that a message follows the last of them.
  template <class Issue>
  void issue_batch(bool closed, const Issue& issue) {
    const double start = now();
    const std::uint64_t end =
        std::min(issued_ + layout_.batch_operations(), round_.most_operations);
    round_.tally.issued += end - issued_;
    for (; issued_ < end; ++issued_) {
      issue(issued_, round_.hints && (closed || issued_ + 1 < end) ? Flags::more : Flags::none);
    }
    if (closed) station_.tell(peer_, Word::written, end, Flags::backward_fence);
    const double finish = now();
    round_.tally.issue_seconds += finish - start;
    batches_.push_back({end, finish});
    ended_ = round_.is_over(issued_, finish);
  }

  bool may_issue() const {
    return !ended_ && issued_ + layout_.batch_operations() <= checked_ + layout_.ring_operations();
  }

  /// Frees the slots before `end`, and takes the latency of the last batch among them.
  void retire(std::uint64_t end) {
    checked_ = end;
    for (; !batches_.empty() && batches_.front().end <= end; batches_.pop_front()) {
      if (batches_.front().end == end) round_.latencies.add(now() - batches_.front().issued_at);
    }
  }

  void check_up_to(std::uint64_t end) {
    const double start = now();
    station_.check(peer_, layout_, checked_, end);
    Tally& tally = round_.tally;
    tally.delivered += end - checked_;
    tally.check_seconds += now() - start;
    tally.stall_seconds =
        std::max(tally.stall_seconds, start - std::exchange(delivered_at_, start));
    checked_ = end;
  }

  Round& round_;
  Station& station_;
  const Layout& layout_;
  std::size_t peer_;
  std::uint64_t issued_ = 0;
  std::uint64_t checked_ = 0;
  bool ended_ = false;
  std::deque<Batch> batches_;
  double delivered_at_ = now();
};

class Writer final : public End {
 public:
  using End::End;
  bool ready() const override { return may_issue() || credited() > checked_; }
  bool done() const override { return ended_ && checked_ == issued_; }

  void step() override {
    retire(credited());
    if (!may_issue()) return;
    issue_batch(true, [&](std::uint64_t operation, Flags flags) {
      station_.write(peer_, layout_, operation, flags);
    });
    if (ended_) station_.tell(peer_, Word::ended, issued_ + 1);
  }

 private:
  std::uint64_t credited() const { return station_.heard(peer_, Word::checked); }
};

/// Each write notifies, and a node's notifications come in order, so they tell how far it has got.
class WriterToAll final : public End {
 public:
  WriterToAll(Round& round, std::size_t nodes) : End(round, 0), nodes_(nodes) {}
  bool ready() const override { return may_issue() || credited() > checked_; }
  bool done() const override { return ended_ && checked_ == issued_; }

  void step() override {
    retire(credited());
    if (!may_issue()) return;
    issue_batch(false,
                [&](std::uint64_t operation, Flags) { station_.write_to_all(layout_, operation); });
    round_.tally.issued = issued_ * (nodes_ - 1);
    for (std::size_t peer = 1; ended_ && peer < nodes_; ++peer) {
      station_.tell(peer, Word::ended, issued_ + 1);
    }
  }

 private:
  std::uint64_t credited() const {
    std::uint64_t least = issued_;
    for (std::size_t peer = 1; peer < nodes_; ++peer) {
      least = std::min(least, station_.heard(peer, Word::checked));
    }
    return least;
  }

  std::size_t nodes_;
};

/// The other end of either writer.
class Checker final : public End {
 public:
  Checker(Round& round, std::size_t peer, Word progress = Word::written)
      : End(round, peer), progress_(progress) {}
  bool ready() const override { return written() > checked_ || (!ended_ && has_all()); }
  bool done() const override { return ended_; }

  void step() override {
    if (written() > checked_) check_up_to(written());
    ended_ = has_all();
    if (!ended_ && checked_ - credited_ < layout_.ring_operations() / 4) return;
    station_.tell(peer_, Word::checked, checked_);
    credited_ = checked_;
    ++round_.tally.credits;
  }

 private:
  std::uint64_t written() const { return station_.heard(peer_, progress_); }
  bool has_all() const { return station_.heard(peer_, Word::ended) == checked_ + 1; }

  Word progress_;
  std::uint64_t credited_ = 0;
};

class Reader final : public End {
 public:
  using End::End;
  bool ready() const override { return may_issue() || oldest_batch_is_complete(); }
  bool done() const override { return ended_ && checked_ == issued_; }

  void step() override {
    if (oldest_batch_is_complete()) {
      const std::uint64_t end = batches_.front().end;
      check_up_to(end);
      retire(end);
      if (done()) station_.tell(peer_, Word::ended, issued_ + 1);
    }
    if (!may_issue()) return;
    issue_batch(false, [&](std::uint64_t operation, Flags flags) {
      handles_[operation % handles_.size()] = station_.read(peer_, layout_, operation, flags);
    });
  }

 private:
  bool oldest_batch_is_complete() const {
    if (batches_.empty()) return false;
    for (; complete_ < batches_.front().end; ++complete_) {
      const multiedge::Handle handle = handles_[complete_ % handles_.size()];
      if (station_.endpoint().test(handle) != multiedge::Status::ok) return false;
    }
    return true;
  }

  std::vector<multiedge::Handle> handles_{layout_.ring_operations()};
  /// Every read before this one is known to be complete.
  mutable std::uint64_t complete_ = 0;
};

/// The other end of a `Reader`. The transport does its work.
class Lender final : public End {
 public:
  using End::End;
  bool ready() const override { return !ended_ && station_.heard(peer_, Word::ended) > 0; }
  bool done() const override { return ended_; }
  void step() override { ended_ = true; }
};

template <class AtSource, class AtSink>
std::vector<std::unique_ptr<End>> own_ends(Round& round, const std::vector<Flow>& flows) {
  std::vector<std::unique_ptr<End>> ends;
  for (const auto [source, sink] : flows) {
    if (source == round.station.self()) ends.push_back(std::make_unique<AtSource>(round, sink));
    if (sink == round.station.self()) ends.push_back(std::make_unique<AtSink>(round, source));
  }
  return ends;
}

void run_ends(Round& round, const std::vector<std::unique_ptr<End>>& ends) {
  while (!std::ranges::all_of(ends, &End::done)) {
    round.station.wait_until([&] { return std::ranges::any_of(ends, &End::ready); });
    for (const auto& end : ends) {
      if (end->ready()) end->step();
    }
  }
}

}  // namespace

void run_streams(Round& round, const std::vector<Flow>& flows) {
  run_ends(round, round.reads ? own_ends<Lender, Reader>(round, flows)
                              : own_ends<Writer, Checker>(round, flows));
}

void run_stream_to_all(Round& round, std::size_t nodes) {
  std::vector<std::unique_ptr<End>> ends;
  if (round.station.self() == 0) {
    ends.push_back(std::make_unique<WriterToAll>(round, nodes));
  } else {
    ends.push_back(std::make_unique<Checker>(round, 0, Word::notified));
  }
  run_ends(round, ends);
}

}  // namespace bench
