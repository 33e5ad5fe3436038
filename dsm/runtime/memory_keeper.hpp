// Keeps a real node within its memory: the gauge, and the thread that evicts pages and
// sweeps the tables of locks.
#pragma once

#include "heap/evictor.hpp"
#include "linux/bell.hpp"
#include "linux/memory/memory_watch.hpp"

namespace edgedsm {

struct Runtime;

class MemoryKeeper {
 public:
  explicit MemoryKeeper(Runtime& runtime);

  /// On node 0, with so many pages of the heap in use. Node 0 takes no faults while it has shared
  /// memory to itself, and so could not be stopped. This ends that time if they might not fit.
  void note_growth(std::size_t heap_pages);
  /// The supervisor calls these two, the second several times a second.
  void create_thread();
  void check();
  /// Nothing is evicted from here on. On node 0 it also waits for the job's last spill.
  void stop();
  std::size_t peak_bytes() {
    watch_.measure();
    return watch_.peak_bytes();
  }

 private:
  void ask_for(std::atomic<bool>& is_asked);

  Runtime& runtime_;
  MemoryWatch watch_;
  Evictor evictor_;
  /// Null if the node cannot evict.
  Pager* pager_;
  Bell bell_;
  std::atomic<bool> is_asked_to_evict_{false};
  std::atomic<bool> is_asked_to_sweep_{false};
  /// Most jobs never need it.
  std::atomic<bool> wants_thread_{false};
  bool has_thread_ = false;
  bool has_stopped_ = false;
};

}  // namespace edgedsm
