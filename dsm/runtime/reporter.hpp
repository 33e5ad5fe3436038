// Keeps the launcher supplied with this node's counters, so that a job that fails still has them.
#pragma once

#include <atomic>
#include <mutex>

#include "linux/bell.hpp"

namespace edgedsm {

struct Runtime;

/// It has a thread of its own, since any other may be waiting for a node that has gone. That thread
/// posts the counters once a second, and a last time on SIGURG, on SIGINT and for `last_words`.
class Reporter {
 public:
  explicit Reporter(Runtime& runtime) : runtime_(runtime) {}

  /// Does nothing without a launcher that listens.
  void start();
  /// For a node that is about to die: waits, for half a second at most, until all is posted. Safe
  /// in a signal handler.
  void last_words();
  /// At an orderly end: posts the rest of the trace and the profile, and then nothing more.
  void finish();

 private:
  [[noreturn]] void serve();
  void post(bool last);
  void post_profiles();
  static void on_signal(int signal);

  Runtime& runtime_;
  std::atomic<bool> started_{false};
  Bell called_;
  Bell answered_;
  std::atomic<bool> dying_{false};
  std::atomic<bool> interrupted_{false};
  std::mutex mutex_;
  bool finished_ = false;
};

}  // namespace edgedsm
