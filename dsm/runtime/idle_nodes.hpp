// Tells the user of an OpenMP or pthreads program that was built without `--distribute`.
#pragma once

#include <atomic>

#include "base/failure.hpp"

namespace edgedsm {

/// On node 0 of a job of several.
class IdleNodes {
 public:
  /// A program that can start workers may yet do so, and is judged at its end.
  explicit IdleNodes(bool program_starts_workers) : patient_(program_starts_workers) {}

  void note_thread() {
    if (!has_threads_.exchange(true) && !patient_) tell();
  }
  void note_end(bool other_nodes_worked) const {
    if (has_threads_ && patient_ && !other_nodes_worked) tell();
  }

 private:
  static void tell() {
    say("the program's threads run on node 0 alone, and the other nodes are idle: build it with "
        "`edgedsm cc --distribute` to spread them");
  }

  bool patient_;
  std::atomic<bool> has_threads_{false};
};

}  // namespace edgedsm
