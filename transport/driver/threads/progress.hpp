// Who drives the engine, and when they sleep.
//
// A thread that waits drives it itself, in the place of the first receive thread (`Relief`).
#pragma once

#include <thread>
#include <vector>

#include "driver/threads/burst.hpp"
#include "driver/threads/cpu_meter.hpp"
#include "driver/threads/placement.hpp"
#include "driver/threads/relief.hpp"
#include "driver/threads/rest.hpp"
#include "link/pump.hpp"

namespace multiedge {

struct ProgressPlan {
  /// How long a thread with nothing to do polls before it sleeps. `never`: for good.
  Time waiter_spin{};
  Time service_spin{};
  /// Whether a spinning thread may be holding up one that has work to do.
  bool waiter_yields = true;
  bool service_yields = true;
  /// Whether all threads are bound to the same core, and none of them is a send thread.
  bool one_core = false;
  /// Whether a frame may be left unread for a moment, where that is likely to save wake-ups.
  bool moderated = false;
  /// Whether the receive threads poll on cores of their own. They then go on beside a waiting
  /// thread, which otherwise relieves the first of them.
  bool has_spare_core = false;
  /// Whether it pays to hush them. Other workers would have to be interrupted anyway.
  bool hushes = false;
  /// How long a write in a burst may wait for others.
  Time burst_hold{};
  std::size_t receive_threads = 1;
  std::size_t send_threads = 0;
  /// The receive threads' CPUs and then the send threads', or none.
  std::vector<Cpus> cpus;
};

class Progress {
 public:
  Progress(Node& node, Pump& pump, ProgressPlan plan);
  ~Progress() { stop(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Starts the service threads.
  void start();
  /// Sends what may go. In a callback that is left to the end of the pass.
  void after_issue() {
    if (has_work() && !node_.is_calling_back()) push();
  }
  /// Issues an operation, and sends. One with `Flags::more` leaves other threads' frames to them,
  /// so a caller that holds a mutex seldom makes a system call under it.
  Handle issue(Flags flags, const auto& operation) {
    const bool is_others_work = has(flags, Flags::more) && node_.has_frames();
    const Handle handle = operation();
    if (!is_others_work) after_issue();
    return handle;
  }
  /// Issues a write and sends it, or lets it wait for others if it is one of a burst.
  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags);
  void flush();
  /// Sets the node's alarm, and sees to it that a thread is awake for it.
  void set_alarm(Time from_now);
  bool drive_once();
  void glance() {
    if (relief_.wants_glances()) take_glance();
  }
  void wait_until(Predicate done);
  void rest_until(Predicate done);
  void wake();
  void begin_hush();
  void end_hush();
  /// Ends the service threads. After that, waiting threads only wait.
  void stop();
  void count(NetworkCounters& counters) const;

 private:
  /// A receive thread's inlets.
  struct Station {
    LinkMask inlets = 0;
    WatchSet sources;  ///< the links and, in the first station, the alarm
    WatchSet bed;      ///< `sources`, which can be muted here, and the bell that ends the thread
  };
  class Spinner;

  bool has_work() const { return node_.has_frames() || node_.peers().has_local_work; }
  Time deadline() const { return std::min(pump_.deadline(), burst_.deadline()); }
  void push();
  bool send();
  void take_glance();
  Pump::Outcome drive(const Station& station, Time now, bool patient);
  void note_wakeup(const Station& station, Pump::Outcome outcome);
  bool sleep_as_waiter(std::uint32_t seen);
  void start_thread(const char* name, std::size_t place, std::function<void()> body);
  void receive_loop(const Station& station);
  void send_loop(std::size_t thread);

  Node& node_;
  Pump& pump_;
  const ProgressPlan plan_;
  std::vector<Station> stations_;
  Alarm alarm_;
  Bell stop_bell_;
  std::atomic<bool> stopped_ = false;

  Burst burst_{plan_.burst_hold};
  Relief relief_;
  /// One sleeping waiter, the watcher, sleeps on the links. The others sleep on `changes_`.
  enum class Watcher : std::uint8_t { none, asleep, called };
  std::atomic<Watcher> watcher_ = Watcher::none;
  Bell watcher_bell_;
  Epoch changes_;
  Rest rest_;
  /// While any thread hushes them, the receive threads sleep on the epoch between their passes.
  std::atomic<int> hushes_ = 0;
  Epoch hush_changes_;
  std::atomic<Time> host_busy_until_{};
  std::atomic<int> services_driving_ = 0;

  std::atomic<bool> sending_ = false;
  std::atomic<bool> send_wanted_ = false;
  std::vector<Epoch> send_calls_;  ///< one for each send thread
  CpuMeter cpu_;
  std::vector<std::thread> threads_;
  std::atomic<std::uint64_t> receive_wakeups_ = 0;
  std::atomic<std::uint64_t> send_wakeups_ = 0;
  std::atomic<std::uint64_t> other_wakeups_ = 0;
};

}  // namespace multiedge
