#include "driver/threads/progress.hpp"

#include <pthread.h>
#include <sched.h>

#include <csignal>

#include "driver/threads/lost_time.hpp"
#include "driver/threads/signals_blocked.hpp"
#include "driver/threads/stream_watch.hpp"
#include "virtual/sources.hpp"

namespace multiedge {
namespace {

using OrderedPass = virtual_time::Pass;

constexpr std::uint32_t not_a_link = max_links;
/// Frames in an outbox that are worth waking a send thread for.
constexpr std::size_t long_send_frames = 8;

/// The caller may be a signal handler, or about to read an `errno` of its own.
class KeepErrno {
 public:
  KeepErrno() = default;
  ~KeepErrno() { errno = saved_; }
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;

 private:
  int saved_ = errno;
};

}  // namespace

/// Bounds one thread's spinning.
class Progress::Spinner {
 public:
  Spinner(Progress& progress, Time limit, bool yields)
      : progress_(progress), limit_(limit), yields_(yields) {}

  void on_work() { idle_since_ = never; }
  /// Whether the thread should sleep if the next pass finds nothing.
  bool is_spent(Time now) const {
    if (limit_ == never) return false;
    return limit_ == Time::zero() || now < progress_.host_busy_until_.load() ||
           (idle_since_ != never && now - idle_since_ >= limit_);
  }
  /// The thread waits for one of two sets, or for `changes` to be no longer `seen`.
  void spin(Time now, const WatchSet& one, const WatchSet& other, Epoch& changes,
            std::uint32_t seen) {
    idle_since_ = std::min(idle_since_, now);
    if (virtual_time::is_on()) {
      return changes.skip_spinning(seen, one.descriptor(), other.descriptor(),
                                   limit_ == never ? never : idle_since_ + limit_);
    }
    // A receive thread that was stopped in the middle of a pass holds what this one needs.
    const bool in_the_way = progress_.plan_.service_yields && progress_.services_driving_ != 0;
    if (!in_the_way && (!yields_ || now - idle_since_ < 15us)) {
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
      return;
    }
    // The answer may have to come from a thread that is waiting for this core. But a yield to a
    // thread that computes costs a whole time slice, which a sleeper would have cut short.
    sched_yield();
    if (const Time after = monotonic_now(); yields_ && after - now > 1ms) {
      progress_.host_busy_until_ = after + 20ms;
    }
  }

 private:
  Progress& progress_;
  const Time limit_;
  const bool yields_;
  Time idle_since_ = never;
};

Progress::Progress(Node& node, Pump& pump, ProgressPlan plan)
    : node_(node),
      pump_(pump),
      plan_(std::move(plan)),
      stations_(plan_.receive_threads),
      relief_(stations_[0].bed, stations_[0].sources,
              plan_.has_spare_core ? Relief::Kind::none
              : plan_.moderated    ? Relief::Kind::lingering
                                   : Relief::Kind::plain),
      send_calls_(plan_.send_threads) {
  for (std::size_t inlet = 0; inlet < pump.inlets(); ++inlet) {
    Station& station = stations_[inlet % stations_.size()];
    station.inlets |= only(inlet);
    for (const int descriptor : pump.descriptors_of(inlet)) {
      station.sources.add(descriptor, static_cast<std::uint32_t>(pump.link_of(inlet)));
    }
  }
  stations_[0].sources.add(alarm_.descriptor(), not_a_link);
  for (const Station& station : stations_) {
    station.bed.add(station.sources.descriptor(), not_a_link);
    station.bed.add(stop_bell_.descriptor(), not_a_link);
  }
}

void Progress::start() {
  for (std::size_t i = 0; i < stations_.size(); ++i) {
    start_thread("multiedge-rx", i, [this, i] { receive_loop(stations_[i]); });
  }
  for (std::size_t i = 0; i < plan_.send_threads; ++i) {
    start_thread("multiedge-tx", stations_.size() + i, [this, i] { send_loop(i); });
  }
}

void Progress::start_thread(const char* name, std::size_t place, std::function<void()> body) {
  const SignalsBlocked blocked;
  threads_.emplace_back([this, name, place, body = std::move(body)] {
    pthread_setname_np(pthread_self(), name);
    if (!plan_.cpus.empty()) bind_this_thread(plan_.cpus[place]);
    if (virtual_time::is_on()) {
      virtual_time::ThreadClock::needed().set_role(virtual_time::ThreadRecord::Role::service);
    } else {
      ask_for_short_slices();
    }
    const CpuMeter::Service metered(cpu_, place);
    body();
  });
}

void Progress::stop() {
  stopped_ = true;
  stop_bell_.ring();
  for (Epoch& calls : send_calls_) calls.advance();
  wake();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void Progress::push() {
  const KeepErrno keep;
  const OrderedPass in_order(OrderedPass::only_sends);
  const CpuMeter::Pass pass(cpu_);
  pass.end(send());
  alarm_.ring_by(pump_.deadline());
}

bool Progress::send() {
  pump_.fill_outboxes();
  LinkMask mine = pump_.all_links();
  if (!send_calls_.empty()) {
    // This thread keeps the first long outbox, and the send threads share the others.
    bool first = true;
    for (std::size_t link = 0; link < pump_.links(); ++link) {
      if (pump_.port(link).backlog() < long_send_frames || std::exchange(first, false)) continue;
      mine &= ~only(link);
      send_calls_[link % send_calls_.size()].advance();
    }
  }
  if (!plan_.one_core) return pump_.send(mine);
  // Threads that share a core would take turns by the time slice, and each would leave idle the
  // link that the other was stopped on. So a thread leaves its frames to one that is sending.
  if (!pump_.has_backlog()) return false;
  bool sent = false;
  send_wanted_ = true;
  while (send_wanted_ && !sending_.exchange(true)) {
    send_wanted_ = false;
    sent |= pump_.send(mine);
    sending_ = false;
  }
  return sent;
}

Handle Progress::write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) {
  // A write with a fence or a notification is never held back: a peer is probably waiting for it.
  if (!burst_.is_on() || source.size() > Burst::most_bytes ||
      has(flags, Flags::more | Flags::both_fences | Flags::notify) || node_.is_calling_back()) {
    return issue(flags, [&] { return node_.write(peer, target, source, flags); });
  }
  const Time now = monotonic_now();
  const bool held = burst_.should_hold(now);
  const Handle handle = node_.write(peer, target, source, held ? flags | Flags::more : flags);
  const Burst::Step step = held ? burst_.on_held(now) : Burst::Step::nothing;
  if (step == Burst::Step::nothing && !has_work()) {
    burst_.on_return(now);
    return handle;
  }
  const KeepErrno keep;
  if (step == Burst::Step::send) {
    node_.release();
    alarm_.reset(deadline());
  }
  alarm_.ring_by(deadline());
  after_issue();
  burst_.on_return(monotonic_now());
  return handle;
}

void Progress::flush() {
  node_.release();
  // What callbacks issue leaves together, when the frames that caused them have been dealt with.
  if (!node_.is_calling_back()) push();
}

void Progress::set_alarm(Time from_now) {
  const KeepErrno keep;
  const Time now = monotonic_now();
  if (from_now >= never - now) return;
  node_.set_alarm(now + std::max(from_now, Time::zero()));
  alarm_.ring_by(deadline());
}

Pump::Outcome Progress::drive(const Station& station, Time now, bool patient) {
  const OrderedPass in_order(OrderedPass::receives);
  if (stopped_) return {};
  const CpuMeter::Pass pass(cpu_);
  if (burst_.end_if_due(now)) node_.release();
  Pump::Outcome outcome = pump_.take_in(now, station.inlets, patient);
  if (outcome.changed) wake();
  outcome.sent = send();
  pass.end(outcome.changed || outcome.sent);
  if (const Time due = deadline(); alarm_.has_rung(now) && due > now) alarm_.reset(due);
  alarm_.ring_by(deadline());
  return outcome;
}

bool Progress::drive_once() {
  const KeepErrno keep;
  node_.hasten();
  return drive(stations_[0], monotonic_now(), false).received;
}

void Progress::take_glance() {
  const KeepErrno keep;
  const Time now = monotonic_now();
  if (node_.is_calling_back() || !relief_.on_glance(now)) return;
  if (!drive(stations_[0], now, false).received) return;
  relief_.on_traffic(now);
  note_serving(monotonic_now() - now);
}

void Progress::wait_until(Predicate done) {
  const KeepErrno keep;
  const bool done_already = done();
  node_.hasten();
  if (done_already) return flush();
  // A peer that sends at the same moment must not wake the receive thread, so that is muted first.
  Time now = monotonic_now();
  relief_.begin_wait(now);
  struct Leave {
    Relief& relief;
    const Time& last_pass;
    ~Leave() { relief.end_wait(last_pass); }
  } const leave{relief_, now};
  // `flush` would also set the alarm, and so wake the receive thread for operations on this node's
  // own memory, which this thread is about to perform itself.
  node_.release();
  if (node_.has_frames()) {
    const OrderedPass in_order(OrderedPass::only_sends);
    const CpuMeter::Pass pass(cpu_);
    pass.end(send());
    now = monotonic_now();
  }

  Spinner spinner(*this, plan_.waiter_spin, plan_.waiter_yields);
  for (bool woken = false;; now = monotonic_now()) {
    // The pass before sleeping waits for locks, where others only try them. Otherwise this thread
    // could leave frames that it has taken from the kernel, and nothing would wake it for them.
    const bool last_pass = spinner.is_spent(now) || stopped_;
    const Pump::Outcome outcome = drive(stations_[0], now, last_pass);
    if (std::exchange(woken, false)) note_wakeup(stations_[0], outcome);
    const std::uint32_t seen = changes_.get();
    if (done()) return changes_.catch_up();
    if (!node_.peers().tested.empty() || !node_.peers().unreleased.empty()) {
      node_.hasten();
      flush();
    }
    if (outcome.changed || outcome.sent) {
      spinner.on_work();
    } else if (last_pass) {
      woken = sleep_as_waiter(seen);
    } else {
      spinner.spin(now, stations_[0].sources, stations_[0].sources, changes_, seen);
    }
  }
}

bool Progress::sleep_as_waiter(std::uint32_t seen) {
  if (changes_.get() != seen) return false;
  if (Watcher none = Watcher::none;
      stopped_ || !watcher_.compare_exchange_strong(none, Watcher::asleep)) {
    relief_.step_aside();
    changes_.sleep(seen);
    relief_.step_in();
    return true;
  }
  // `wake` advances the epoch and then looks for a watcher; this is the reverse, so one sees the
  // other.
  const bool sleeps = changes_.get() == seen;
  if (sleeps && sleep_on_either(stations_[0].sources.descriptor(), watcher_bell_.descriptor())) {
    watcher_bell_.clear();
  }
  watcher_ = Watcher::none;
  return sleeps;
}

void Progress::rest_until(Predicate done) {
  const KeepErrno keep;
  node_.hasten();
  flush();
  rest_.until(done);
}

void Progress::wake() {
  changes_.advance();
  rest_.wake_those_done();
  if (Watcher asleep = Watcher::asleep;
      watcher_.load() == asleep && watcher_.compare_exchange_strong(asleep, Watcher::called)) {
    watcher_bell_.ring();
  }
}

void Progress::begin_hush() {
  // In a callback the caller is mostly the receive thread itself.
  if (!plan_.hushes || node_.is_calling_back() || hushes_++ != 0) return;
  // A real thread may still be running at the first interrupt.
  virtual_time::charge_shootdown();
  const virtual_time::Interleaved lets_it_fall_asleep;
  hush_changes_.advance();
  const OrderedPass in_order(OrderedPass::only_sends);
}

void Progress::end_hush() {
  if (plan_.hushes && !node_.is_calling_back() && --hushes_ == 0) hush_changes_.advance();
}

void Progress::note_wakeup(const Station& station, Pump::Outcome outcome) {
  ++(outcome.received ? receive_wakeups_ : outcome.sent ? send_wakeups_ : other_wakeups_);
  if (outcome.changed || outcome.sent || stopped_) return;
  // A link with an error stays readable until someone reads the error.
  constexpr std::size_t most_descriptors_of_an_inlet = 3;
  std::array<epoll_event, most_descriptors_of_an_inlet * max_links + 1> events;
  for (const epoll_event& event : station.sources.wait(events, 0)) {
    if ((event.events & EPOLLERR) == 0 || event.data.u32 == not_a_link) continue;
    pump_.port(event.data.u32).check_soon();
  }
}

void Progress::receive_loop(const Station& station) {
  Spinner spinner(*this, plan_.service_spin, plan_.service_yields);
  const bool first = &station == stations_.data();
  StreamWatch stream;
  CoreUse core_use;
  for (bool woken = false; !stopped_;) {
    const std::uint32_t hush_seen = hush_changes_.get();
    if (hushes_ != 0) {
      hush_changes_.sleep(hush_seen);
      continue;
    }
    const Time now = monotonic_now();
    if (first && (woken || relief_.is_overdue(now))) relief_.check_alarm(now);
    const bool relieved = first && relief_.has_waiters();
    const bool last_pass = spinner.is_spent(now);
    ++services_driving_;
    const Pump::Outcome outcome = relieved ? Pump::Outcome() : drive(station, now, true);
    --services_driving_;
    if (std::exchange(woken, false)) note_wakeup(station, outcome);
    if (first && outcome.received) relief_.on_traffic(now);
    stream.on_pass(outcome.received, outcome.sent);
    if (outcome.changed || outcome.sent) {
      spinner.on_work();
    } else if (relieved || last_pass) {
      core_use.before_sleep();
      if (plan_.moderated && stream.should_nap(now) && !relieved) {
        std::this_thread::sleep_for(StreamWatch::nap);
      } else {
        std::array<epoll_event, 3> events;
        station.bed.wait(events, -1);
      }
      woken = true;
    } else {
      spinner.spin(now, station.sources, station.bed, hush_changes_, hush_seen);
    }
  }
}

void Progress::send_loop(std::size_t thread) {
  LinkMask links = 0;
  for (std::size_t link = thread; link < pump_.links(); link += send_calls_.size()) {
    links |= only(link);
  }
  while (true) {
    const std::uint32_t seen = send_calls_[thread].get();
    if (stopped_) return;
    {
      const OrderedPass in_order(OrderedPass::only_sends);
      pump_.send(links);
    }
    alarm_.ring_by(pump_.deadline());
    if (send_calls_[thread].get() != seen) continue;
    send_calls_[thread].sleep(seen);
    ++send_wakeups_;
  }
}

void Progress::count(NetworkCounters& counters) const {
  cpu_.count(counters);
  counters.receive_wakeups = receive_wakeups_;
  counters.send_wakeups = send_wakeups_;
  counters.other_wakeups = other_wakeups_;
  counters.wakeups = counters.receive_wakeups + counters.send_wakeups + counters.other_wakeups;
}

}  // namespace multiedge
