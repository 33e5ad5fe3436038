#include "stats/instruments.hpp"

#include <unistd.h>

#include "stats/path_labels.hpp"

namespace edgedsm {
namespace {

bool is_wait(Event event) { return event == Event::fault || event == Event::lock; }

bool is_synchronisation(Event event) {
  return event == Event::lock || event == Event::barrier || event == Event::condition;
}

}  // namespace

Instruments::Instruments(multiedge::Job& job, Waiter& waiter,
                         std::unique_ptr<SharingTracker> tracker,
                         std::unique_ptr<MemoryNames> memory_names)
    : sharing(std::move(tracker)), names(std::move(memory_names)), waiter_(waiter) {
  if (job.wants(multiedge::Feed::trace))
    trace = std::make_unique<FeedBuffer>(job, multiedge::Feed::trace);
}

void Instruments::begin(OpenEvent& event) {
  TraceRecord& record = event.record;
  if (names != nullptr) label_event(record.event, record.object);
  if (record.object != 0 && is_synchronisation(record.event)) {
    if (names != nullptr && !names->has_name(record.object)) names->used(record.object);
    if (sharing != nullptr) sharing->names().used(record.object);
  }
  if (record.event == Event::barrier && sharing != nullptr) event.wait_began_ns = now_ns();
  if (is_wait(record.event)) {
    event.wait_began_ns = activity_began_ns();
    take_data_wait();
  }
  if (trace == nullptr) return;
  record.begin_ns = clock_ns(CLOCK_REALTIME);
  record.cpu_begin_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

void Instruments::end(OpenEvent& event) {
  TraceRecord& record = event.record;
  if (record.event == Event::hand_over) false_sharing.end_meeting();
  if (record.event == Event::barrier)
    note_barrier(record.object, record.detail, false_sharing.was_laden());
  if (is_wait(record.event)) {
    if (record.event == Event::fault && take_data_wait()) record.event = Event::miss;
    const bool lock = record.event == Event::lock;
    const bool counted = record.event != Event::fault;
    if (counted || sharing != nullptr) {
      const bool probed = sharing != nullptr || trace != nullptr;
      const std::int64_t ns = (probed ? now_ns() : activity_ends_ns()) - event.wait_began_ns;
      if (counted) (lock ? lock_latency : miss_latency).add(ns);
      if (sharing != nullptr) {
        sharing->charge(lock ? SharingRecord::Kind::lock : SharingRecord::Kind::fault,
                        record.object, ns);
      }
    }
  }
  if (record.event == Event::barrier && record.object != 0 && sharing != nullptr) {
    sharing->charge(SharingRecord::Kind::barrier, record.object, now_ns() - event.wait_began_ns);
  }
  if (trace == nullptr) return;
  record.cpu_end_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  record.end_ns = clock_ns(CLOCK_REALTIME);
  const int worker = waiter_.this_thread().worker;
  record.thread = worker >= 0 ? worker : -gettid();
  trace->add(record);
}

}  // namespace edgedsm
