// `--reference`: a run's computing is charged as the same workers' took on one node.
#pragma once

#include <string>
#include <vector>

#include "virtual/epoch_book.hpp"

namespace edgedsm::command {

struct RunOptions;

class Reference {
 public:
  /// Reads the file that the user has named, or makes one for a bundled program. Throws
  /// `std::invalid_argument` if it is of another run.
  Reference(RunOptions& options, const std::string& program);

  int descriptor() const { return book_.descriptor(); }
  /// For after the job: members for the statistics' `virtual_time`, as a JSON object.
  std::string json() const;
  /// What the closing table must say, if anything.
  std::string table_rows() const;

 private:
  void read(const RunOptions& options, const std::string& text);
  /// Those up to the last that has run.
  std::size_t workers_seen() const;
  bool fits() const;

  multiedge::virtual_time::EpochBook book_;
  std::string digest_;
  bool is_one_node_;
  /// Whether there are more workers than the host has cores.
  bool is_crowded_;
  bool is_used_ = false;
};

}  // namespace edgedsm::command
