#include "openmp/dependences.hpp"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "openmp/queue.hpp"

namespace edgedsm::openmp {

/// A sibling, which may since have completed and left its record to another task.
struct Sibling {
  Task* task = nullptr;
  std::uint64_t serial = 0;

  bool is_done() const { return task == nullptr || task->serial != serial; }
};
using Siblings = std::vector<Sibling, PrivateAllocator<Sibling>>;

struct Accesses {
  Sibling writer;
  /// Since that write.
  Siblings readers;

  bool are_done() const {
    return writer.is_done() && std::ranges::all_of(readers, &Sibling::is_done);
  }
};

namespace {

/// Guards the lists of successors, and changes of `serial`.
constinit std::mutex edge_mutex;

}  // namespace

/// Only the thread that runs the parent uses it.
struct DependenceTable {
  std::unordered_map<std::uintptr_t, Accesses, std::hash<std::uintptr_t>, std::equal_to<>,
                     PrivateAllocator<std::pair<const std::uintptr_t, Accesses>>>
      by_address;
  std::size_t prune_at = 0;
  /// Of the child that is being made.
  Siblings predecessors;

  void prune() {
    if (by_address.size() < prune_at) return;
    std::erase_if(by_address, [](const auto& entry) { return entry.second.are_done(); });
    prune_at = 2 * by_address.size() + 64;
  }

  void add(const Sibling& child, const Dependences::Item& item) {
    Accesses& accesses = by_address[item.address];
    const auto follow = [&](const Sibling& earlier) {
      if (!earlier.is_done() && earlier.task != child.task) predecessors.push_back(earlier);
    };
    follow(accesses.writer);
    Siblings& readers = accesses.readers;
    if (item.writes) {
      std::ranges::for_each(readers, follow);
      readers.clear();
      accesses.writer = child;
      return;
    }
    if (readers.size() == readers.capacity()) {
      std::erase_if(readers, std::mem_fn(&Sibling::is_done));
      readers.reserve(2 * readers.size());
    }
    readers.push_back(child);
  }
};

// The short form is: the count, how many are writes, and the addresses with the writes first. The
// long form is: zero, the count, how many are `out`, `mutexinoutset` and `in`, the addresses in
// that order, and then depend objects, each an address and a kind.
Dependences::Item Dependences::operator[](std::size_t at) const {
  constexpr std::uintptr_t kind_in = 1;
  if (words_[0] != 0) return {words_[2 + at], at < words_[1]};
  const std::size_t writes = words_[2] + words_[3];
  if (at < writes + words_[4]) return {words_[5 + at], at < writes};
  const auto* object = reinterpret_cast<const std::uintptr_t*>(words_[5 + at]);
  return {object[0], object[1] != kind_in};
}

bool Dependences::names_all_memory() const {
  for (std::size_t at = 0; at < size(); ++at) {
    if (const Item item = (*this)[at]; item.address == 0 && item.writes) return true;
  }
  return false;
}

void order_after_siblings(Task& task, const Dependences& dependences) {
  DependenceTable*& table = task.parent->table;
  if (table == nullptr) table = new_private<DependenceTable>();
  table->prune();
  table->predecessors.clear();
  task.has_dependences = true;
  for (std::size_t at = 0; at < dependences.size(); ++at)
    table->add({&task, task.serial}, dependences[at]);
  if (table->predecessors.empty()) return;
  task.edges.resize(table->predecessors.size());
  inside([&task, &predecessors = table->predecessors] {
    const std::scoped_lock lock(edge_mutex);
    Edge* edge = task.edges.data();
    for (const Sibling& earlier : predecessors) {
      if (earlier.is_done()) continue;
      *edge = {&task, earlier.task->successors};
      earlier.task->successors = edge++;
      ++task.blockers;
    }
  });
}

void release_successors(Task& task) {
  std::unique_lock lock(edge_mutex);
  ++task.serial;
  Edge* edge = std::exchange(task.successors, nullptr);
  lock.unlock();
  while (edge != nullptr) {
    // The edge is the successor's, which may be gone as soon as it is released.
    Task& successor = *std::exchange(edge, edge->next)->successor;
    if (--successor.blockers == 0) enqueue(successor);
  }
}

}  // namespace edgedsm::openmp
