// Vector timestamps, and the notices that travel with them when they are not deposited.
#pragma once

#include <vector>

#include "protocol/lrc/notice_log.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Stamps {
 public:
  Stamps(Node& node, NoticeLog& log) : node_(node), log_(log), told_(node.nodes) {}

  /// For each writer, the last interval that this node has closed or heard of.
  Timestamp known() const;
  std::size_t write(NodeId to, Bytes stamp);
  void read(NodeId from, ConstBytes stamp);
  /// After a barrier of the whole job: no peer needs notices before `common` again.
  void all_know(const Timestamp& common);

 private:
  Node& node_;
  NoticeLog& log_;
  Timestamp heard_{};
  /// What each peer probably has. If it does not, it asks the writer.
  std::vector<Timestamp> told_;
  Timestamp told_all_{};
};

}  // namespace edgedsm::lrc
