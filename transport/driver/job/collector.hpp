// The statistics file of a job that a scheduler started. There is no launcher to make it, so node 0
// has `edgedsm collect` do so.
#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace multiedge {

class Collector {
 public:
  static constexpr const char* path_variable = "EDGEDSM_STATS";

  /// Writes the statistics of a failed run, which `write` later replaces. Both throw if that cannot
  /// be done.
  Collector(const std::string& path, std::size_t nodes);
  /// `hosts` and `reports` have an entry for each node. `status` is this process's, or -1 for none.
  void write(const std::vector<std::string>& hosts, const std::vector<std::string>& reports,
             int status) const;

 private:
  // As they were at the start, whatever the program has changed since.
  std::string path_;
  std::string command_line_;
  std::vector<std::string> environment_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
};

}  // namespace multiedge
