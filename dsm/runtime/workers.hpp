// The threads that run this node's workers.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "linux/bell.hpp"
#include "linux/signals/masks.hpp"
#include "linux/worker.hpp"
#include "sync/teams.hpp"

namespace edgedsm {

class Workers {
 public:
  /// `need_threads` asks for `create_threads` to be called from an ordinary thread.
  Workers(Teams& teams, Messenger& messenger, multiedge::Endpoint& endpoint,
          std::function<void()> need_threads);

  /// Makes the calling thread worker 0.
  void adopt_main_thread();
  void run(int team, void (*body)(void*), void* argument);
  int start(void (*body)(void*), void* argument, std::size_t stack_bytes = 0,
            std::optional<SignalSet> mask = {}, std::uintptr_t routine = 0);
  void begin_here(int worker, const Task& task);

  void create_threads();
  /// Notes how many threads the runtime itself has here, before the program starts.
  void count_own_threads();
  /// Before the runtime makes one more.
  void add_own_thread() { ++own_threads_; }
  /// Whether the process has threads that are neither the runtime's nor workers.
  bool other_threads() const;

  /// Null if that worker does not run on this node.
  const TimeAccount* account_of(int worker) const {
    return slots_[worker] != nullptr ? &slots_[worker]->worker.time : nullptr;
  }
  /// Visits the record of each worker that may run on this node.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::unique_ptr<Slot>& slot : slots_) {
      if (slot != nullptr) visit(std::as_const(slot->worker));
    }
  }

 private:
  /// A worker's thread is made when first needed, and kept.
  struct Slot {
    Worker worker;
    Task task{};
    Bell go;
    std::atomic<bool> wanted{false};
    bool has_thread = false;
  };

  [[noreturn]] void serve(Slot& slot);
  void become(Worker& worker);
  void open_account();
  void close_account();

  Teams& teams_;
  Messenger& messenger_;
  multiedge::Endpoint& endpoint_;
  std::function<void()> need_threads_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::atomic<std::size_t> own_threads_{0};
};

}  // namespace edgedsm
