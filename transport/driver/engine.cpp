#include "driver/engine.hpp"

#include <stdexcept>

#include "driver/handshake.hpp"
#include "driver/wiring/fit.hpp"

namespace multiedge {
namespace {

/// A caller may have filled in the fields itself, which passes by the settings' checks.
Config validated(Config config) {
  for (const Setting& setting : config.settings()) setting.set(setting.written());
  return config;
}

Config fitted(Job& job, Config config) {
  if (!job.is_on_real_hosts() || job.nodes() == 1) return config;
  // `Hardware` explains what is wrong with an empty list.
  if (config.probe_links && !config.nics.empty()) return fit_to_wiring(job, std::move(config));
  // With no probe, nothing shows that a packet link's runs would get through.
  if (config.runs == "auto" && config.link_type != "udp") config.runs = "off";
  return config;
}

}  // namespace

Endpoint::Engine::Engine(Job& job, Config config)
    : job_(job),
      config_(fitted(job, validated(std::move(config)))),
      hardware_(job, config_),
      pool_(static_cast<std::size_t>(config_.queue_bytes),
            [&job] { job.fail("the system has no memory left for queued operations"); }),
      rails_(hardware_.speeds().size()),
      context_{pool_, {}, rails_, nullptr} {
  if (config_.any_address) open_address_space(services_.regions);
  if (config_.copy_mode == "map") services_.page_mover = &page_mover_.emplace();
  services_.discards_long_writes = config_.copy_mode == "nocp";
  services_.notice = [](std::string_view line) {
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
  };
  use_scheduler(hardware_.speeds());
}

Services& Endpoint::Engine::services() {
  if (node_) throw std::logic_error("an endpoint is set up before it connects, and connects once");
  return services_;
}

void Endpoint::Engine::use_scheduler(std::span<const LinkSpeed> speeds) {
  context_.scheduler = schedulers_.emplace_back(make_scheduler(config_.scheduler, speeds)).get();
}

void Endpoint::Engine::connect() {
  if (services().page_mover != nullptr) {
    services_.regions.for_each([&](Bytes memory) { page_mover_->add(memory); });
  }
  const Job::Key key = job_.share_key();
  hardware_.meet_host_mates(job_, config_);
  if (config_.secure) hardware_.seal(key, job_.self());
  hardware_.tap(job_);
  const std::vector<Link*> links = hardware_.links();
  Agreement agreement = shake_hands(job_, key, config_, links, hardware_.crowding());
  context_.tuning = agreement.tuning;
  context_.tuning.has_many_receivers = config_.threads > 1 || has_spare_core();
  node_.emplace(context_, services_, std::move(agreement.terms));
  pump_.emplace(*node_, context_, static_cast<const Clock&>(*this), links);
  progress_.emplace(*node_, *pump_, hardware_.progress_plan());
  // A peer's first message may be here already, and its handler must find the endpoint whole.
  connected_ = true;
  progress_->start();
  if (config_.scheduler == "sampled" && job_.nodes() > 1) sample_links();
}

void Endpoint::Engine::sample_links() {
  constexpr std::size_t last_sample_bytes = std::size_t{1} << 20;
  constexpr int repeats = 3;
  // Sampling a slow link stops early. The scheduler extrapolates from the sizes that were timed.
  constexpr Time enough = 20ms;
  const NodeId next = node_id((index(job_.self()) + 1) % job_.nodes());
  Peers& peers = node_->peers();
  const auto confine = [&](LinkMask links) {
    peers.update(peers[next], [&](Connection& connection) { connection.confine(links); });
  };
  std::vector<LinkSpeed> speeds = hardware_.speeds();
  for (std::size_t link = 0; link < speeds.size(); ++link) {
    confine(only(link));
    std::vector<double>& seconds = speeds[link].seconds;
    Time best{};
    for (std::size_t bytes = LinkSpeed::first_sample_bytes;
         bytes <= last_sample_bytes && (best < enough || seconds.size() < 2); bytes *= 2) {
      best = never;
      for (int i = 0; i < repeats; ++i) {
        const Time start = now();
        if (const Status status = wait(node_->sample(next, bytes)); status != Status::ok) {
          throw std::runtime_error("cannot sample the links: " + std::string(describe(status)));
        }
        best = std::min(best, now() - start);
      }
      seconds.push_back(std::chrono::duration<double>(best).count());
    }
  }
  confine(pump_->all_links());
  use_scheduler(speeds);
  job_.exchange("sampled");
}

Status Endpoint::Engine::wait(Handle handle) {
  if (!connected_) return handle.refusal;
  Status status = Status::pending;
  progress_->wait_until([&] { return (status = node_->test(handle)) != Status::pending; });
  return status;
}

Status Endpoint::Engine::drain() {
  if (!connected_) return Status::ok;
  const std::size_t nodes = node_->peers().size();
  std::array<Handle, max_nodes + 1> room;
  const std::span<Handle> last = std::span(room).first(nodes + 1);
  for (std::size_t node = 0; node <= nodes; ++node) {
    last[node] = node_->last_issued(node < nodes ? node_id(node) : all_nodes);
    node_->test(last[node]);  // so that all peers are asked for their answers at once
  }
  std::size_t drained = 0;
  progress_->wait_until([&] {
    while (drained < last.size() && node_->test(last[drained]) != Status::pending) ++drained;
    return drained == last.size();
  });
  for (const Handle handle : last) {
    if (const Status status = node_->first_failure(handle); status != Status::ok) return status;
  }
  return Status::ok;
}

void Endpoint::Engine::close() {
  if (!connected_ || closing_.exchange(true)) return;
  // Until every node is here, some may still need this one's callbacks to answer them.
  drain();
  job_.exchange("closing");
  node_->refuse_operations();
  drain();
  job_.exchange("drained");

  progress_->stop();
  for (std::size_t link = 0; link < pump_->links(); ++link) pump_->port(link).stop();
  node_->close();
  progress_->wake();
  count_last_frames();
  final_statistics_ = statistics();
  closed_ = true;
}

void Endpoint::Engine::count_last_frames() {
  std::vector<std::uint64_t> sent_to(job_.nodes());
  for (std::size_t link = 0; link < pump_->links(); ++link) {
    for (std::size_t node = 0; node < sent_to.size(); ++node) {
      if (node_id(node) == job_.self()) continue;
      sent_to[node] +=
          pump_->port(link).frames_to(node_id(node)) + pump_->port(link).frames_to(all_nodes);
    }
  }
  const std::uint64_t sent_here = exchange_frame_counts(job_, sent_to);
  // Reports may still be on their way. If some were lost, only time can end the wait.
  const Time give_up_at = now() + 20ms;
  for (bool last = false; !last; std::this_thread::sleep_for(last ? 0ms : 1ms)) {
    last = now() >= give_up_at;
    while (pump_->receive(now(), pump_->all_inlets(), true) && now() < give_up_at + 100ms) {
    }
    const Statistics counted = pump_->statistics();
    std::uint64_t received = 0;
    for (const LinkCounters& link : counted.links) received += link.rx_frames;
    last = last || received >= sent_here + counted.network.foreign_frames;
  }
}

Statistics Endpoint::Engine::statistics() const {
  if (closed_) return final_statistics_;
  if (!connected_) return {};
  Statistics statistics = pump_->statistics();
  progress_->count(statistics.network);
  return statistics;
}

}  // namespace multiedge
