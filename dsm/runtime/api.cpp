// edgedsm.h, on the runtime's parts.
#include <cstring>

#include "edgedsm/edgedsm.h"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

Runtime& runtime() {
  if (process.runtime == nullptr) [[unlikely]] {
    fail(
        "the DSM is not running: link the program itself with it, and call it from no library's "
        "constructor");
  }
  return *process.runtime;
}

/// Calls `step(runtime)`, which must capture by value, as the runtime's own code.
auto visit(const auto& step) {
  return on_private_stack([step] {
    const Running running(Running::runtime);
    return step(runtime());
  });
}

/// The same, for a step that other workers can observe, though it may take no mutex and send
/// nothing.
auto in_order(const auto& step) {
  return on_private_stack([step] {
    multiedge::virtual_time::order();
    const Running running(Running::runtime);
    return step(runtime());
  });
}

std::uintptr_t key(const volatile void* object) { return reinterpret_cast<std::uintptr_t>(object); }

PageRun shared_pages(const void* address, std::size_t bytes, std::string_view caller) {
  const std::optional<PageRun> pages = runtime().memory.pages_of(address, bytes);
  if (!pages) fail_with("{}: the {} bytes at {} are not shared memory", caller, bytes, address);
  return *pages;
}

std::uint64_t atomically(const volatile void* object, AtomicOperation::Verb verb, std::size_t bytes,
                         std::uint64_t value = 0, std::uint64_t expected = 0) {
  const auto size = static_cast<std::uint32_t>(std::min<std::size_t>(bytes, UINT32_MAX));
  return in_order([=](Runtime& node) {
    return node.atomics.perform(key(object), {verb, size, value, expected});
  });
}

}  // namespace

Probe& node_probe() { return runtime().instruments; }

}  // namespace edgedsm

using edgedsm::atomically;
using edgedsm::in_order;
using edgedsm::key;
using edgedsm::Runtime;
using edgedsm::runtime;
using edgedsm::visit;
using Verb = edgedsm::AtomicOperation::Verb;

int edsm_nodes() { return static_cast<int>(runtime().messenger.nodes()); }
int edsm_node() { return static_cast<int>(runtime().messenger.self()); }
int edsm_slots() { return runtime().teams.slots(); }

int edsm_node_of(int worker) {
  if (worker < 0) edgedsm::fail_with("edsm_node_of: there is no worker {}", worker);
  return static_cast<int>(runtime().teams.node_of(worker));
}

int edsm_worker() { return edgedsm::this_worker != nullptr ? edgedsm::this_worker->id : -1; }
void edsm_run(int workers, void (*body)(void*), void* argument) {
  visit([=](Runtime& node) { node.workers.run(workers, body, argument); });
}
int edsm_start(void (*body)(void*), void* argument) {
  return visit([=](Runtime& node) { return node.workers.start(body, argument); });
}
void edsm_join(int worker) {
  visit([=](Runtime& node) { node.teams.join(worker); });
}

void* edsm_malloc(size_t bytes) { return edsm_alloc(bytes, nullptr, EDSM_FIRST_TOUCH); }
void* edsm_alloc(size_t bytes, const char* name, int placement) {
  return in_order([=](Runtime& node) {
    void* block = node.allocator.allocate(bytes, name, placement);
    if (node.instruments.sharing) node.instruments.sharing->names().allocated(block, bytes, name);
    if (node.instruments.names) node.instruments.names->allocated(block, bytes, name);
    return block;
  });
}
void edsm_free(void* block) {
  in_order([=](Runtime& node) { node.allocator.free(block); });
}

void edsm_place(void* address, size_t bytes, int node) {
  if (node < 0 || node >= edsm_nodes()) edgedsm::fail_with("edsm_place: there is no node {}", node);
  if (bytes == 0) return;
  const edgedsm::PageRun pages = edgedsm::shared_pages(address, bytes, "edsm_place");
  visit([=](Runtime& own) { own.directory.place(pages, node); });
}

void edsm_prefetch(const void* address, size_t bytes) {
  if (bytes == 0) return;
  const edgedsm::PageRun pages = edgedsm::shared_pages(address, bytes, "edsm_prefetch");
  visit([=](Runtime& node) {
    const edgedsm::Booked fetching(edgedsm::node_probe(), edgedsm::Activity::protocol);
    if (node.memory.is_protected()) node.protocol->prefetch(pages);
  });
}

void edsm_lock(edsm_lock_t* lock) {
  in_order([=](Runtime& node) { node.locks.lock(key(lock)); });
}
void edsm_unlock(edsm_lock_t* lock) {
  in_order([=](Runtime& node) { node.locks.unlock(key(lock)); });
}
void edsm_barrier(edsm_barrier_t* barrier, int workers) {
  in_order([=](Runtime& node) { node.barriers.wait(key(barrier), workers); });
}
void edsm_cond_wait(edsm_cond_t* cond, edsm_lock_t* lock) {
  in_order([=](Runtime& node) { node.conditions.wait(key(cond), key(lock)); });
}
void edsm_cond_signal(edsm_cond_t* cond) {
  in_order([=](Runtime& node) { node.conditions.signal(key(cond), false); });
}
void edsm_cond_broadcast(edsm_cond_t* cond) {
  in_order([=](Runtime& node) { node.conditions.signal(key(cond), true); });
}

void edsm_semaphore_post(edsm_semaphore_t* semaphore) {
  in_order([=](Runtime& node) { node.semaphores.post(key(semaphore)); });
}
void edsm_semaphore_wait(edsm_semaphore_t* semaphore) {
  in_order([=](Runtime& node) { node.semaphores.wait(key(semaphore)); });
}

uint64_t edsm_atomic_load(const volatile void* object, size_t bytes) {
  return atomically(object, Verb::load, bytes);
}

uint64_t edsm_atomic_exchange(volatile void* object, size_t bytes, uint64_t value) {
  return atomically(object, Verb::exchange, bytes, value);
}

uint64_t edsm_atomic_fetch_add(volatile void* object, size_t bytes, uint64_t addend) {
  return atomically(object, Verb::fetch_add, bytes, addend);
}

uint64_t edsm_atomic_compare_swap(volatile void* object, size_t bytes, uint64_t expected,
                                  uint64_t value) {
  return atomically(object, Verb::compare_swap, bytes, value, expected);
}

void edsm_roi_begin() {
  visit([=](Runtime& node) { node.recorder.begin(); });
}
void edsm_roi_end() {
  visit([=](Runtime& node) { node.recorder.end(); });
}
void edsm_set_verified(int passed) {
  visit([=](Runtime& node) { node.recorder.set_verified(passed != 0); });
}
