// Shares a node's protocol work among the threads that would otherwise wait.
#pragma once

#include <array>
#include <atomic>
#include <cstring>
#include <vector>

#include "base/thread.hpp"
#include "base/tuning.hpp"

namespace edgedsm {

/// A *chore* is a piece of work that any thread of the node can do, and that never waits for the
/// network. It may take the locks of pages and the mutexes that come after those, so a thread that
/// posts or shares work must hold none of them.
///
/// A chore is queued only while some thread is idle, and the last thread to stop being idle empties
/// the queue. So no chore is left lying, and a node that has no helpers runs each at once.
class Chores {
 public:
  Chores(Fabric& fabric, Waiter& waiter, Probe& probe, const Tuning& tuning);

  /// Has `work`, which deals with so many pages, run soon. It must own all that it refers to.
  template <class Work>
  void post(std::size_t pages, const Work& work) {
    // A peer's handlers run one at a time, so a waiting thread puts even small work off until it
    // has left the handler. Another thread would have to be woken for it.
    const bool is_worth_sharing =
        pages >= tuning_.least_shared_pages || waiter_.this_thread().is_idle;
    if (idle_others() == 0 || !is_worth_sharing || !queue(chore_of(work))) work();
  }
  /// Divides so many pages into batches, calls `work(first, count)` for each, and returns when all
  /// are done. `in_whole_batches` is for work whose cost is mostly the same for any batch.
  template <class Work>
  void share(std::size_t pages, const Work& work, bool in_whole_batches = false) {
    const std::size_t size = in_whole_batches ? tuning_.batch_pages : batch_size(pages);
    std::atomic<std::size_t> next{0};
    run_on_many((pages + size - 1) / size, [&] {
      for (std::size_t first = 0; (first = next.fetch_add(size)) < pages;) {
        if (first != 0) fabric_.flush();
        work(first, std::min(size, pages - first));
      }
      return true;
    });
  }

  /// These two wait as `Waiter::wait_until` and `Waiter::block` do, and take chores meanwhile.
  void help_until(multiedge::Predicate done) { help_while_blocked({}, 0, done); }
  void help_while_blocked(std::string_view what, std::uintptr_t object, multiedge::Predicate done);

 private:
  struct Chore {
    void (*run)(const void* work);
    alignas(8) std::array<std::byte, 416> work;
  };

  template <class Work>
  static Chore chore_of(const Work& work) {
    static_assert(std::is_trivially_copyable_v<Work> && sizeof work <= sizeof(Chore::work));
    Chore chore;
    chore.run = [](const void* stored) { (*static_cast<const Work*>(stored))(); };
    std::memcpy(chore.work.data(), &work, sizeof work);
    return chore;
  }
  std::size_t idle_others() const;
  std::size_t batch_size(std::size_t pages) const;
  /// Runs `work` on this thread, and on as many idle ones as make `threads` in all.
  void run_on_many(std::size_t threads, multiedge::Predicate work);
  /// False if the caller must do the chore itself.
  bool queue(const Chore& chore);
  /// False if there was none.
  bool run_one();
  void run_all();

  Fabric& fabric_;
  Waiter& waiter_;
  Probe& probe_;
  const Tuning& tuning_;
  Counter& chores_shared_;
  std::atomic<std::size_t> idle_{0};
  Mutex mutex_{waiter_};
  std::vector<Chore> ring_;
  std::size_t oldest_ = 0;
  std::atomic<std::size_t> queued_{0};
};

}  // namespace edgedsm
