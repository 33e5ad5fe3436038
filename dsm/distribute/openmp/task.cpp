#include "openmp/task.hpp"

#include <algorithm>

namespace edgedsm::openmp {

void refill_pool() {
  if (own_pool == nullptr) own_pool = new_private<TaskPool>();
  // Pairs with the swap in `give_back`.
  own_pool->free = own_pool->returned.exchange(nullptr, std::memory_order_acquire);
  if (own_pool->free != nullptr) return;
  own_pool->free = new_private<Task>();
  own_pool->free->pool = own_pool;
}

void give_back(Task& task) {
  std::atomic<Task*>& returned = task.pool->returned;
  Task* top = returned.load(std::memory_order_relaxed);
  do {
    task.newer = top;
  } while (!returned.compare_exchange_weak(top, &task, std::memory_order_release));
}

// A task's ancestors outlive it, so the walks are safe. An ancestor too far above a stand-in is not
// recognised, which only leaves the task to another thread.
bool Eligible::includes(const Task& task) const {
  if (task.job.phase != phase) return false;
  if (ancestor == TaskId::none) return true;
  const Task* above = &task;
  while (above->job.depth > ancestor_depth && above->parent != nullptr) above = above->parent;
  if (above->job.depth <= ancestor_depth) return id_of(*above) == ancestor;
  const std::size_t distance = above->job.depth - ancestor_depth - 1;
  return distance < above->lineage.size() && above->lineage[distance] == ancestor;
}

Lineage lineage_of(const Task& task) {
  Lineage lineage{};
  std::size_t known = 0;
  const Task* above = &task;
  for (; known < lineage.size() && above->parent != nullptr; above = above->parent)
    lineage[known++] = id_of(*above->parent);
  if (above->original != TaskId::none)
    std::copy_n(above->lineage.begin(), lineage.size() - known, lineage.begin() + known);
  return lineage;
}

}  // namespace edgedsm::openmp
