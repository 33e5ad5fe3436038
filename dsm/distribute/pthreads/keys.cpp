// Thread-specific keys, and the destructors that run when a thread ends.
#include <pthread.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <vector>

#include "core/everywhere.hpp"
#include "core/thread_locals.hpp"
#include "linux/next_symbol.hpp"
#include "pthreads/job_wide.hpp"
#include "pthreads/monitor.hpp"
#include "pthreads/thread_end.hpp"

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __cxa_thread_atexit_impl(void (*destroy)(void*), void* object, void* library);

namespace edgedsm::distribute {
namespace {

using Destroy = void (*)(void*);
constexpr pthread_key_t most_keys = PTHREAD_KEYS_MAX;

/// The C library's keys are below `most_keys`. Ours are their entry's index plus a multiple of it,
/// which grows with each use of the entry, so that a new key finds no old value.
bool is_ours(pthread_key_t key) { return key >= most_keys; }

struct Keys {
  static constexpr const char* name = "pthread keys";
  struct Entry {
    pthread_key_t key;
    bool in_use;
    Destroy destroy;
  };
  std::array<Entry, most_keys> entries;
};

struct KeyValue {
  pthread_key_t key;
  void* value;
};

/// The calling thread's values. Most programs use a few keys, so it has room for those first.
struct KeyValues {
  static constexpr std::size_t least = 31;

  std::span<KeyValue> all() { return {reinterpret_cast<KeyValue*>(this + 1), count}; }

  std::size_t count;
};

std::span<KeyValue> key_values() {
  const ThreadLocals* const locals = ThreadLocals::current();
  if (locals == nullptr || locals->key_values == nullptr) return {};
  return static_cast<KeyValues*>(locals->key_values)->all();
}

void make_room_for(std::size_t entry, ThreadLocals& locals) {
  const std::size_t count = entry < KeyValues::least ? KeyValues::least : most_keys;
  auto* const larger =
      new (edsm_malloc(sizeof(KeyValues) + count * sizeof(KeyValue))) KeyValues{count};
  std::ranges::fill(larger->all(), KeyValue{});
  std::ranges::copy(key_values(), larger->all().begin());
  edsm_free(std::exchange(locals.key_values, larger));
}

struct ThreadLocal {
  Destroy destroy;
  void* object;
};
constinit thread_local std::vector<ThreadLocal>* thread_locals = nullptr;

Destroy destructor_of(pthread_key_t key) {
  Keys& keys = job_wide<Keys>();
  const Monitor monitor(&keys);
  const Keys::Entry& entry = keys.entries[key % most_keys];
  return entry.in_use && entry.key == key ? entry.destroy : nullptr;
}

void destroy_thread_locals() {
  while (thread_locals != nullptr && !thread_locals->empty()) {
    const ThreadLocal last = thread_locals->back();
    thread_locals->pop_back();
    last.destroy(last.object);
  }
  delete std::exchange(thread_locals, nullptr);
}

/// Returns whether any destructor ran, since it may have set a value again.
bool destroy_key_values() {
  bool ran = false;
  // A destructor may move them, by setting a value.
  for (std::size_t entry = 0; entry < key_values().size(); ++entry) {
    KeyValue& slot = key_values()[entry];
    void* const value = std::exchange(slot.value, nullptr);
    if (const Destroy destroy = value != nullptr ? destructor_of(slot.key) : nullptr) {
      destroy(value);
      ran = true;
    }
  }
  return ran;
}

}  // namespace

void collect_destructors() { thread_locals = new std::vector<ThreadLocal>; }

void run_destructors() {
  destroy_thread_locals();
  for (int round = 0; round < PTHREAD_DESTRUCTOR_ITERATIONS && destroy_key_values(); ++round) {
  }
}

}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

extern "C" {

// The runtime's own thread-locals last as long as the worker does.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __cxa_thread_atexit_impl(Destroy destroy, void* object, void* library) {
  if (thread_locals == nullptr || !is_everywhere(library))
    return EDGEDSM_NEXT(__cxa_thread_atexit_impl)(destroy, object, library);
  thread_locals->push_back({destroy, object});
  return 0;
}

int pthread_key_create(pthread_key_t* key, Destroy destroy) noexcept {
  if (!in_program()) return EDGEDSM_NEXT(pthread_key_create)(key, destroy);
  Keys& keys = job_wide<Keys>();
  const Monitor monitor(&keys);
  const auto entry = std::ranges::find(keys.entries, false, &Keys::Entry::in_use);
  if (entry == keys.entries.end()) return EAGAIN;
  const auto first = static_cast<pthread_key_t>(most_keys + (entry - keys.entries.begin()));
  *entry = {std::max(entry->key + most_keys, first), true, destroy};
  *key = entry->key;
  return 0;
}

int pthread_key_delete(pthread_key_t key) noexcept {
  if (!is_ours(key)) return EDGEDSM_NEXT(pthread_key_delete)(key);
  Keys& keys = job_wide<Keys>();
  const Monitor monitor(&keys);
  Keys::Entry& entry = keys.entries[key % most_keys];
  return entry.key == key && std::exchange(entry.in_use, false) ? 0 : EINVAL;
}

void* pthread_getspecific(pthread_key_t key) noexcept {
  if (!is_ours(key)) return EDGEDSM_NEXT(pthread_getspecific)(key);
  const std::span<const KeyValue> values = key_values();
  const std::size_t entry = key % most_keys;
  return entry < values.size() && values[entry].key == key ? values[entry].value : nullptr;
}

int pthread_setspecific(pthread_key_t key, const void* value) noexcept {
  if (!is_ours(key)) return EDGEDSM_NEXT(pthread_setspecific)(key, value);
  ThreadLocals* const locals = ThreadLocals::current();
  if (locals == nullptr) return EINVAL;
  if (key % most_keys >= key_values().size()) make_room_for(key % most_keys, *locals);
  key_values()[key % most_keys] = {key, const_cast<void*>(value)};
  return 0;
}

}  // extern "C"
