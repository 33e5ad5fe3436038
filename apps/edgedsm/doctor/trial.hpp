// Checks that are made by trying, in a process that a filter may kill and a namespace may keep.
#pragma once

#include <functional>
#include <string>

namespace edgedsm::command {

struct Trial {
  bool passed;
  /// What it printed or threw, as one line. Never empty if it failed.
  std::string said;
};

/// Runs `work` in a child.
Trial attempt(const std::function<void()>& work);
/// Runs trial_job.c as a job of one node. With null, `--vm` is as a job would have it.
Trial attempt_lone_job(const char* vm);
/// Executes trial_job.c in place of this process. Returns only by throwing.
[[noreturn]] void become_trial_job();

}  // namespace edgedsm::command
