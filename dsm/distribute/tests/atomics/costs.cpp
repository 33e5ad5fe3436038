// The last worker does one thing a hundred times, and the statistics say what that cost.
#include <edgedsm/edgedsm.h>

#include <atomic>
#include <cstdio>
#include <string_view>

namespace {

struct alignas(4096) Page {
  std::atomic<long> word;
};

Page* counter;
Page* dirty;
std::string_view action;

[[gnu::noinline]] long local_static() {
  static const long value = edsm_nodes() / 2;
  return value;
}

void work(void* /*unused*/) {
  if (edsm_worker() == 0) return;
  const bool statics = action == "static";
  const auto order = action == "release" ? std::memory_order_release : std::memory_order_relaxed;
  long& plain = *reinterpret_cast<long*>(dirty);
  for (int round = 0; round < 100; ++round) {
    plain += statics ? local_static() : (counter->word.fetch_add(1, order), 1);
  }
}

}  // namespace

int main(int /*count*/, char** arguments) {
  action = arguments[1];
  counter = static_cast<Page*>(edsm_alloc(sizeof(Page), "counter", action == "home" ? 1 : 0));
  dirty = static_cast<Page*>(edsm_alloc(sizeof(Page), "dirty", 0));
  edsm_run(2, work, nullptr);
  std::printf("%ld\n", *reinterpret_cast<long*>(dirty));
}
