#include "runtime/memory_keeper.hpp"

#include <thread>

#include "linux/process.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {

MemoryKeeper::MemoryKeeper(Runtime& runtime)
    : runtime_(runtime),
      watch_(runtime.memory, runtime.settings.memory, runtime.job.nodes_on_host()),
      evictor_(
          {runtime.messenger, runtime.memory, runtime.pages, runtime.directory, runtime.rights},
          runtime.allocator.pages().renewal()),
      // The sharing profile would take an eviction for an invalidation.
      pager_(runtime.job.nodes() > 1 && runtime.instruments.sharing == nullptr
                 ? runtime.protocol->pager()
                 : nullptr) {
  std::function<void()> on_short;
  if (pager_ != nullptr) on_short = [this] { ask_for(is_asked_to_evict_); };
  runtime.messenger.room().use(watch_, std::move(on_short));
  process.memory_bound = runtime.messenger.room().bound() * runtime.memory.page_bytes();
  runtime.allocator.pages().on_growth = [this](std::size_t pages) { note_growth(pages); };
  runtime.allocator.pages().on_freed = [&runtime](PageRun run) {
    runtime.lock_sweeper.note_freed(runtime.memory.address_of(run.first),
                                    run.count * runtime.memory.page_bytes());
  };
  runtime.lock_sweeper.on_due = [this] { ask_for(is_asked_to_sweep_); };
}

void MemoryKeeper::note_growth(std::size_t heap_pages) {
  const AddressSpace& memory = runtime_.memory;
  if (pager_ == nullptr || memory.is_protected()) return;
  std::size_t pages = heap_pages;
  for (const Extent& statics : memory.extents().all().subspan(1))
    pages += statics.view.size() / memory.page_bytes();
  const std::size_t bound = runtime_.messenger.room().bound();
  if (pages > bound - bound / 8) runtime_.share_memory();
}

void MemoryKeeper::ask_for(std::atomic<bool>& is_asked) {
  if (!is_asked.exchange(true)) bell_.ring();
  if (!wants_thread_.exchange(true)) runtime_.supervisor.need_threads();
}

void MemoryKeeper::create_thread() {
  if (!wants_thread_ || std::exchange(has_thread_, true)) return;
  runtime_.workers.add_own_thread();
  std::thread([this] {
    block_program_signals();
    const Running running(Running::runtime);
    for (;;) {
      bell_.wait();
      if (is_asked_to_evict_.exchange(false)) evictor_.make_room();
      if (is_asked_to_sweep_.exchange(false)) runtime_.lock_sweeper.sweep();
    }
  }).detach();
}

void MemoryKeeper::check() {
  watch_.follow_growth();
  runtime_.messenger.room().check();
  if (pager_ == nullptr || !runtime_.memory.is_protected()) watch_.fail_if_full();
}

void MemoryKeeper::stop() {
  runtime_.messenger.room().lift_bound();
  if (pager_ == nullptr || std::exchange(has_stopped_, true)) return;
  pager_->stop();
  // Every spill needs node 0's lock, which is never given back.
  if (runtime_.messenger.self() == NodeId{0}) runtime_.messenger.spill_lock().lock();
}

}  // namespace edgedsm
