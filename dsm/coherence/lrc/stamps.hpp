// Vector timestamps, and the notices that travel with them when they are not deposited.
#pragma once

#include <vector>

#include "coherence/lrc/notice_log.hpp"

namespace edgedsm::lrc {

/// Every call needs the tables' mutex.
class Stamps {
 public:
  Stamps(Messenger& messenger, NoticeLog& log);

  /// For each writer, the last interval that this node has closed or heard of. Whatever happened
  /// before one of those intervals is covered too.
  Timestamp known() const;
  /// A number for the interval that closes next, which is higher than that of every interval that
  /// happened before it.
  std::uint64_t order() const;

  std::size_t write(NodeId to, Bytes stamp);
  void read(NodeId from, ConstBytes stamp);
  /// After a barrier of the whole job: peers are unlikely to need notices before `common` again.
  void all_know(const Timestamp& common) { told_all_ = common; }

 private:
  void write_notices(NodeId to, const Timestamp& timestamp, Bytes& room);

  Messenger& messenger_;
  NoticeLog& log_;
  Counter& stamp_bytes_;
  Timestamp heard_;
  /// What each peer's own stamps have said that it knows.
  std::vector<Timestamp> stated_;
  /// The notices that each peer probably has. If it does not, it asks the writer.
  std::vector<Timestamp> told_;
  Timestamp told_all_;
};

}  // namespace edgedsm::lrc
