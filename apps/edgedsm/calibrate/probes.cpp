// Node 0 sends batches of frames, and node 1 answers each: spinning, asleep, or asleep beside a
// busy thread. Every constant is a difference between the medians of such rounds.
#include "calibrate/probes.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <thread>
#include <tuple>

#include "calibrate/rounds.hpp"
#include "calibrate/shootdown.hpp"
#include "driver/handshake.hpp"
#include "driver/hardware.hpp"
#include "driver/wiring/fit.hpp"

namespace edgedsm::command {
namespace {

using namespace multiedge;
using virtual_time::Machine;

constexpr std::size_t small_bytes = 64;
constexpr std::size_t long_batch = 16;
/// Seven jumbo frames fill a run.
constexpr std::size_t full_run = 7;
/// Between rounds. Long enough for the peer to fall asleep, as it does between a program's misses.
constexpr Time round_gap = 150us;
constexpr Time answer_patience = 5s;

Time process_cpu_time() {
  timespec now{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

/// The start of every frame.
struct Head {
  enum Kind : std::uint8_t { filler, question, answer, last_question } kind;
  /// In an answer: how long its sender took to receive the batch.
  Time receiving;
};

struct Batch {
  std::size_t frames;
  std::size_t frame_bytes;
  bool is_run = false;
};

struct Medians {
  double send;
  double receive;
  double round_trip;
};

class Prober {
 public:
  Prober(Job& job, Link& link) : link_(link), peer_(node_id(1 - index(job.self()))) {
    // As the transport's receive thread sleeps.
    for (const int descriptor : link.descriptors()) sources_.add(descriptor, 0);
    bed_.add(sources_.descriptor(), 0);
  }

  Medians ask(Batch batch) {
    std::vector<Time> sends;
    std::vector<Time> receives;
    std::vector<Time> trips;
    const Time end = monotonic_now() + time_for_rounds;
    for (bool last = false; !last;) {
      for (const Time rested = monotonic_now() + round_gap; monotonic_now() < rested;) {
      }
      const Time start = monotonic_now();
      last = trips.size() == most_rounds || (trips.size() >= least_rounds && start > end);
      send(batch, {last ? Head::last_question : Head::question});
      sends.push_back(monotonic_now() - start);
      receives.push_back(await(false).receiving);
      trips.push_back(monotonic_now() - start);
    }
    return {median(sends), median(receives), median(trips)};
  }

  void answer(bool sleeps) {
    for (bool last = false; !last;) {
      last = await(sleeps).kind == Head::last_question;
      send({1, small_bytes}, {Head::answer, receiving_});
    }
  }

  /// Returns how long the busy thread is kept from its core for each question. That is taken from
  /// the process's CPU time, since another process may get the core before the busy thread does.
  double answer_beside_busy_thread() {
    std::atomic<bool> done = false;
    std::exception_ptr failure;
    std::jthread service([&] {
      ask_for_short_slices();
      try {
        answer(true);
      } catch (const std::exception&) {
        failure = std::current_exception();
      }
      done = true;
    });
    std::vector<Time> gaps;
    gaps.reserve(4 * most_rounds);
    std::size_t seen = batches_;
    Time cpu = process_cpu_time();
    Time spun{};
    for (Time before = monotonic_now(); !done;) {
      const Time now = monotonic_now();
      const Time gap = now - std::exchange(before, now);
      if (gap < 1us) {
        spun += gap;
        continue;
      }
      const Time earlier = std::exchange(cpu, process_cpu_time());
      const auto questions = static_cast<Time::rep>(batches_ - seen);
      seen += questions;
      // A gap in which no question came is the host's own.
      if (questions != 0) gaps.push_back((cpu - earlier - spun) / questions);
      spun = {};
      before = monotonic_now();
    }
    service.join();
    if (failure) std::rethrow_exception(failure);
    return median(gaps);
  }

  /// The costs of the calls by which the transport's threads mute each other and set alarms.
  void time_calls(Machine& machine) {
    std::vector<Time> mutes;
    std::vector<Time> alarms;
    Alarm alarm;
    for (std::size_t round = 0; round < most_rounds; ++round) {
      const Time start = monotonic_now();
      bed_.set_muted(sources_.descriptor(), round % 2 == 0);
      const Time muted = monotonic_now();
      alarm.reset(muted + 1ms);
      alarms.push_back(monotonic_now() - muted);
      mutes.push_back(muted - start);
    }
    bed_.set_muted(sources_.descriptor(), false);
    machine.system_call = median(mutes);
    machine.timer_call = median(alarms);
  }

 private:
  void send(Batch batch, Head last) {
    const auto [count, bytes, is_run] = batch;
    const Head filler{Head::filler};
    std::array<Link::Frame, long_batch> frames;
    for (std::size_t at = 0; at < count; ++at) {
      frames[at] = {peer_,
                    {std::as_bytes(std::span(at + 1 == count ? &last : &filler, 1)),
                     std::span(body_).first(bytes - sizeof(Head))}};
    }
    for (std::size_t sent = 0; sent < count;) {
      const auto rest = std::span(frames).subspan(sent, count - sent);
      const Link::Sent result = is_run ? link_.send_run(rest) : link_.send(rest);
      if (result.obstacle != Link::Obstacle::none)
        throw std::runtime_error("the link takes no frames");
      sent += result.frames;
    }
  }

  /// Waits for the last frame of a batch. The kernel's work on a frame falls into the turn of the
  /// loop that finds it.
  Head await(bool sleeps) {
    receiving_ = {};
    const Time start = monotonic_now();
    Time before = start;
    for (Head head{Head::filler};;) {
      const std::span<const ConstBytes> frames = link_.receive().frames;
      const Time now = monotonic_now();
      if (!frames.empty()) {
        receiving_ += now - before;
        if (frames.back().size() >= sizeof head)
          std::memcpy(&head, frames.back().data(), sizeof head);
        link_.release(frames.size());
        if (head.kind != Head::filler) {
          ++batches_;
          return head;
        }
      } else if (now - start > answer_patience) {
        throw std::runtime_error("a frame was lost; `edgedsm doctor` checks the links");
      } else if (sleeps) {
        std::array<epoll_event, 1> events;
        bed_.wait(events, 1000);
      }
      before = now;
    }
  }

  Link& link_;
  const NodeId peer_;
  WatchSet sources_;
  WatchSet bed_;
  std::vector<std::byte> body_ = std::vector<std::byte>(link_.facts().frame_bytes);
  Time receiving_{};
  std::atomic<std::size_t> batches_ = 0;
};

/// Solves call + frame × frames + byte × bytes for the three kinds of batch.
std::tuple<double, double, double> split_cost(double one_small, double many_small, double one_large,
                                              std::size_t large_bytes) {
  const double frame = std::clamp((many_small - one_small) / (long_batch - 1), 0.0, one_small);
  const double byte = (one_large - one_small) / static_cast<double>(large_bytes - small_bytes);
  return {one_small - frame, frame, std::max(byte, 0.0)};
}

/// The same for runs, from two small frames, `long_batch` small ones and `full_run` large ones.
std::tuple<double, double, double> split_run_cost(double two_small, double many_small,
                                                  double few_large, std::size_t large_bytes) {
  const double frame = std::clamp((many_small - two_small) / (long_batch - 2), 0.0, two_small / 2);
  const double call = two_small - 2 * frame;
  const double byte = (few_large - call - full_run * frame) /
                      static_cast<double>(full_run * (large_bytes - small_bytes));
  return {call, frame, std::max(byte, 0.0)};
}

/// Whether the process had its core nearly to itself during `work`, which must never idle.
bool has_core_during(const auto& work) {
  const Time cpu = process_cpu_time();
  const Time start = monotonic_now();
  work();
  return seconds_of(process_cpu_time() - cpu) >= 0.8 * seconds_of(monotonic_now() - start);
}

}  // namespace

Measurement measure_machine(Job& job, Config config) {
  if (job.is_on_real_hosts()) config = fit_to_wiring(job, std::move(config));
  const Cpus allowed = allowed_cpus();
  Hardware hardware(job, config);
  if (hardware.placement().workers.empty()) throw std::runtime_error("each node needs a core");
  bind_this_thread(hardware.placement().workers[0]);
  const std::vector<Link*> links = hardware.links();
  const std::size_t large_bytes =
      shake_hands(job, job.share_key(), config, links, 1).tuning.frame_bytes;
  Prober prober(job, *links[0]);
  job.exchange("ready");

  const bool asks = index(job.self()) == 0;
  bool disturbed = false;
  double own_gap = 0;
  enum class Peer : std::uint8_t { spins, sleeps, computes };
  const auto play = [&](Batch batch, Peer peer) {
    Medians medians{};
    const bool had_core = has_core_during([&] {
      if (asks) {
        medians = prober.ask(batch);
      } else if (peer == Peer::computes) {
        own_gap = prober.answer_beside_busy_thread();
      } else {
        prober.answer(peer == Peer::sleeps);
      }
    });
    disturbed |= !had_core && (asks || peer != Peer::sleeps);
    return medians;
  };
  const Medians small = play({1, small_bytes}, Peer::spins);
  const Medians many = play({long_batch, small_bytes}, Peer::spins);
  const Medians large = play({1, large_bytes}, Peer::spins);
  const Medians asleep = play({1, small_bytes}, Peer::sleeps);
  const Medians busy = play({1, small_bytes}, Peer::computes);
  const double gap = std::stod(job.exchange(std::to_string(own_gap * 1e9))[1]) / 1e9;

  Machine machine;
  std::tie(machine.send_call, machine.send_frame, machine.send_byte) =
      split_cost(small.send, many.send, large.send, large_bytes);
  std::tie(machine.receive_call, machine.receive_frame, machine.receive_byte) =
      split_cost(small.receive, many.receive, large.receive, large_bytes);
  const std::vector<std::string> runs = job.exchange(name_of(links[0]->facts().runs));
  machine.has_runs = std::ranges::count(runs, name_of(Runs::off)) == 0;
  if (machine.has_runs) {
    const Medians two = play({2, small_bytes, true}, Peer::spins);
    const Medians more = play({long_batch, small_bytes, true}, Peer::spins);
    const Medians full = play({full_run, large_bytes, true}, Peer::spins);
    std::tie(machine.send_run, machine.send_run_frame, machine.send_run_byte) =
        split_run_cost(two.send, more.send, full.send, large_bytes);
    std::tie(std::ignore, machine.receive_run_frame, machine.receive_run_byte) =
        split_run_cost(two.receive, more.receive, full.receive, large_bytes);
  }
  const auto excess = [](double whole, double known) { return std::max(whole - known, 0.0); };
  machine.latency = excess(small.round_trip / 2, small.send + small.receive);
  machine.send_wake = excess(asleep.send, small.send);
  machine.wake_idle = excess(asleep.round_trip, small.round_trip);
  machine.wake_busy = excess(busy.round_trip, small.round_trip);
  machine.preemption = excess(gap, small.send + small.receive);
  prober.time_calls(machine);
  // Node 1 sleeps in the next exchange, so in the lab its core is free for this.
  job.exchange("timed");
  if (asks) {
    const std::optional<double> shootdown =
        time_shootdown(hardware.placement().workers[0], allowed);
    machine.has_shootdown = shootdown.has_value();
    machine.shootdown = shootdown.value_or(0);
    disturbed |= !shootdown;
  }
  const std::vector<std::string> states = job.exchange(disturbed ? "disturbed" : "");
  return {machine, std::ranges::count(states, "disturbed") != 0};
}

}  // namespace edgedsm::command
