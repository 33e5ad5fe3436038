// The order that `depend` clauses put among sibling tasks. They all have their records on their
// parent's node, so none of this needs a message.
#pragma once

#include "openmp/task.hpp"

namespace edgedsm::openmp {

/// A task's `depend` clauses, as GCC passes them.
class Dependences {
 public:
  struct Item {
    std::uintptr_t address;
    /// `mutexinoutset` and `inoutset` count as writes, which orders more than they ask.
    bool writes;
  };

  /// `words` may be null.
  explicit Dependences(void** words = nullptr) : words_(reinterpret_cast<std::uintptr_t*>(words)) {}

  std::size_t size() const {
    return words_ == nullptr ? 0 : words_[0] != 0 ? words_[0] : words_[1];
  }
  Item operator[](std::size_t at) const;
  /// Whether one of them is on `omp_all_memory`.
  bool names_all_memory() const;

 private:
  const std::uintptr_t* words_;
};

/// Adds to the task's `blockers` each earlier sibling that it must wait for.
void order_after_siblings(Task& task, const Dependences& dependences);
/// For a task that has completed: queues those that waited only for it. A thread must be `inside`.
void release_successors(Task& task);

}  // namespace edgedsm::openmp
