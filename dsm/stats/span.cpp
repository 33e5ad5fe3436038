#include "stats/span.hpp"

#include <unistd.h>

#include "runtime/process.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

bool is_wait(Event event) { return event == Event::fault || event == Event::lock; }

}  // namespace

Span::Span(Event event, std::uintptr_t object, std::size_t detail)
    : record_{.object = object, .detail = static_cast<std::uint16_t>(detail), .event = event} {
  if (is_wait(event)) {
    wait_began_ns_ = activity_began_ns();
    take_data_wait();
  }
  if (process.runtime->probes.trace == nullptr) return;
  record_.begin_ns = clock_ns(CLOCK_REALTIME);
  record_.cpu_begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

Span::~Span() {
  Probes& probes = process.runtime->probes;
  if (is_wait(record_.event)) {
    if (record_.event == Event::fault && take_data_wait()) record_.event = Event::miss;
    const bool lock = record_.event == Event::lock;
    const bool counted = record_.event != Event::fault;
    if (counted || probes.sharing != nullptr) {
      const bool probed = probes.sharing != nullptr || probes.trace != nullptr;
      const std::int64_t ns = (probed ? now_ns() : activity_ends_ns()) - wait_began_ns_;
      if (counted) (lock ? probes.lock_latency : probes.miss_latency).add(ns);
      if (probes.sharing != nullptr) {
        probes.sharing->charge(lock ? SharingRecord::Kind::lock : SharingRecord::Kind::fault,
                               record_.object, ns);
      }
    }
  }
  if (probes.trace == nullptr) return;
  record_.cpu_end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  record_.end_ns = clock_ns(CLOCK_REALTIME);
  record_.thread = this_worker != nullptr ? this_worker->id : -gettid();
  probes.trace->add(record_);
}

}  // namespace edgedsm
