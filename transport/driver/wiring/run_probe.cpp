#include "driver/wiring/run_probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <thread>

#include "core/units.hpp"
#include "driver/job/control.hpp"
#include "link/run_headers.hpp"
#include "link/secrets.hpp"
#include "link/shared_nic.hpp"
#include "link/side_by_side.hpp"
#include "settings/lists.hpp"

namespace multiedge {
namespace {

/// How long a round listens, by the number of rounds before it that brought nothing new.
constexpr std::array run_listening_times{2ms, 10ms, 50ms, 250ms};
/// Seven jumbo frames fill a run.
constexpr std::size_t probe_run_frames = 7;

/// Zeros follow.
struct RunProbe {
  Job::Key proof{};
  std::uint16_t from = 0;
  std::uint16_t to = 0;
};

/// What a node tells the others after each round, as a character for each fact.
enum Fact : std::uint8_t { refuses_runs, has_joined_runs, first_heard };

class RunProber {
 public:
  RunProber(Job& job, const Config& config)
      : job_(job),
        self_(index(job.self())),
        frame_bytes_(static_cast<std::size_t>(config.frame_bytes) - ip_and_udp_bytes),
        proof_(derive(job.share_key(), Purpose::probe, 1)) {
    const std::vector<std::string> nics = parse_nics(config.nics);
    links_.resize(nics.size());
    side_by_side(nics.size(), [&](std::size_t link) {
      links_[link] =
          open_packet_link({.nic = nics[link],
                            .rx_ring_bytes = static_cast<std::size_t>(config.rx_ring_bytes),
                            .senders = job.nodes() - 1,
                            .runs = Runs::whole,
                            .raw_helper = config.raw_helper});
    });
    own_.assign(first_heard + links_.size() * job.nodes(), 0);
    frames_.resize(links_.size());
    joined_frames_.resize(links_.size());
    connect();
  }
  ~RunProber() { close_side_by_side(links_); }
  RunProber(const RunProber&) = delete;
  RunProber& operator=(const RunProber&) = delete;

  /// Every node sees the same facts, so all stop after the same round.
  RunFindings run() {
    exchange_facts();
    for (std::size_t idle = 0; idle < run_listening_times.size();) {
      send_probes();
      std::this_thread::sleep_for(run_listening_times[idle]);
      take_arrivals();
      idle = exchange_facts() ? 0 : idle + 1;
      if (findings().cause != RunFindings::Cause::path) break;
    }
    return findings();
  }

 private:
  std::size_t heard(std::size_t link, std::size_t from) const {
    return first_heard + link * job_.nodes() + from;
  }

  void connect() {
    std::vector<std::string> card{network_identity()};
    for (const auto& link : links_) card.push_back(std::to_string(link->facts().address));
    std::vector<std::vector<std::string>> cards;
    for (const std::string& packed : job_.exchange(control::pack(card))) {
      cards.push_back(control::unpack(packed));
    }
    for (std::size_t link = 0; link < links_.size(); ++link) {
      std::vector<LinkAddress> addresses;
      for (const std::vector<std::string>& theirs : cards) {
        // Nodes that share a NIC will meet on loopback instead.
        const bool is_mate = theirs.at(0) == card[0] && theirs.at(1 + link) == card[1 + link];
        own_[heard(link, addresses.size())] = static_cast<char>(is_mate);
        addresses.push_back(std::stoull(theirs.at(1 + link)));
      }
      links_[link]->connect(addresses);
    }
  }

  void send_probes() {
    for (std::size_t link = 0; link < links_.size(); ++link) {
      for (std::size_t step = 1; step < job_.nodes(); ++step) {
        const std::size_t to = (self_ + step) % job_.nodes();
        if (all_[to][heard(link, self_)] != 0) continue;
        const RunProbe probe{proof_, static_cast<std::uint16_t>(self_),
                             static_cast<std::uint16_t>(to)};
        std::array<Link::Frame, probe_run_frames> run;
        run.fill(
            {node_id(to), {wire::bytes_of(probe), wire::padding(frame_bytes_ - sizeof probe)}});
        if (links_[link]->send_run(run).obstacle == Link::Obstacle::no_runs) own_[refuses_runs] = 1;
        take_arrivals();
      }
    }
  }

  void take_arrivals() {
    // This many batches empty any ring, yet the loop ends if strangers flood the link.
    constexpr std::size_t most_batches = 1024;
    bool joins = true;
    for (std::size_t link = 0; link < links_.size(); ++link) {
      for (std::size_t batches = 0; batches < most_batches && take_batch(link); ++batches) {
      }
      joins = joins && 2 * joined_frames_[link] >= frames_[link];
    }
    own_[has_joined_runs] = static_cast<char>(joins);
  }

  bool take_batch(std::size_t link) {
    const Link::Received batch = links_[link]->receive();
    if (batch.had_run_headers) {
      frames_[link] += batch.frames.size();
      joined_frames_[link] += batch.run_frames;
    }
    for (const ConstBytes frame : batch.frames) {
      if (frame.size() != frame_bytes_) continue;
      const auto probe = wire::load<RunProbe>(frame.data());
      if (probe.proof == proof_ && probe.to == self_ && probe.from < job_.nodes()) {
        own_[heard(link, probe.from)] = 1;
      }
    }
    links_[link]->release(batch.frames.size());
    return !batch.drained;
  }

  /// Gives whether any node has something new to tell.
  bool exchange_facts() {
    const std::vector<std::string> earlier = std::exchange(all_, job_.exchange(own_));
    for (std::size_t node = 0; node < all_.size(); ++node) {
      if (all_[node].size() == own_.size()) continue;
      throw std::runtime_error(fmt::format("node {} is at another step of the job", node));
    }
    return all_ != earlier;
  }

  RunFindings findings() const {
    using Cause = RunFindings::Cause;
    const std::vector<Runs> off(all_.size(), Runs::off);
    RunFindings found;
    for (std::size_t node = 0; node < all_.size(); ++node) {
      if (all_[node][refuses_runs] != 0) return {.runs = off, .cause = Cause::kernel, .from = node};
      found.runs.push_back(all_[node][has_joined_runs] != 0 ? Runs::whole : Runs::cut);
    }
    for (std::size_t node = 0; node < all_.size(); ++node) {
      const std::size_t gap = all_[node].find('\0', first_heard);
      if (gap == std::string::npos) continue;
      const std::size_t path = gap - first_heard;
      return {off, Cause::path, path / all_.size(), path % all_.size(), node};
    }
    return found;
  }

  Job& job_;
  const std::size_t self_;
  const std::size_t frame_bytes_;
  const Job::Key proof_;
  std::vector<std::unique_ptr<Link>> links_;
  /// By link: the frames of runs that have come, and those that came joined to others.
  std::vector<std::size_t> frames_;
  std::vector<std::size_t> joined_frames_;
  std::string own_;
  std::vector<std::string> all_;
};

}  // namespace

RunFindings probe_runs(Job& job, const Config& config) { return RunProber(job, config).run(); }

}  // namespace multiedge
