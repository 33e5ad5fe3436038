#include "stats/path_labels.hpp"

#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

using multiedge::virtual_time::Work;

struct Stretch {
  Work work = Work::compute;
  std::uintptr_t object = 0;
};
// Initial-exec, or a thread's first use would call malloc, perhaps in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local Stretch stretch;

Work work_of(Activity activity) {
  switch (activity) {
    case Activity::compute:
      return Work::compute;
    case Activity::data:
      return Work::miss;
    case Activity::lock:
    case Activity::atomics:
    case Activity::condition:
      return Work::lock;
    case Activity::barrier:
    case Activity::idle:
      return Work::barrier;
    case Activity::protocol:
    case Activity::calls:
      break;
  }
  return Work::protocol;
}

}  // namespace

void label_activity(Activity from, Activity to, std::int64_t trap_ns) {
  if (from == Activity::compute || to == Activity::compute) {
    stretch = {work_of(to)};
    multiedge::virtual_time::begin(stretch.work, std::chrono::nanoseconds(trap_ns));
  } else if (to == Activity::data && stretch.work == Work::protocol) {
    multiedge::virtual_time::amend(stretch.work = Work::miss, stretch.object);
  }
}

void label_event(Event event, std::uintptr_t object) {
  const bool of_lock =
      event == Event::lock || event == Event::hand_over || event == Event::condition;
  const bool fits = (of_lock && stretch.work == Work::lock) ||
                    (event == Event::barrier && stretch.work == Work::barrier) ||
                    (event == Event::fault && stretch.work == Work::protocol);
  if (!fits || stretch.object != 0) return;
  stretch.object = object;
  // The path has no list of faults that needed no data.
  if (event != Event::fault) multiedge::virtual_time::amend(stretch.work, object);
}

}  // namespace edgedsm
