// The nodes' events, as a timeline in the Trace Event Format that Perfetto and Chrome read.
#pragma once

#include <cstdio>
#include <string>
#include <string_view>
#include <vector>

#include "records.hpp"

namespace edgedsm::command {

struct TraceEvent : TraceRecord {
  std::size_t node;
};

class Trace {
 public:
  explicit Trace(std::size_t max_events) : max_events_(max_events) {}

  void take(std::size_t node, std::string_view post);
  void write(std::FILE* stream);
  /// What the file lacks, and why. Empty if it is whole.
  std::string loss() const;

 private:
  void keep_earliest();

  std::size_t max_events_;
  std::vector<TraceEvent> events_;
  std::uint64_t lost_events_ = 0;
  /// Events that end from this time on are left out, on every node alike.
  std::int64_t cut_ns_ = INT64_MAX;
};

}  // namespace edgedsm::command
