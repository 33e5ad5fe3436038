// What the links give with no protocol: no checksum, no resend, no copy or check at the receiver.
// Both nodes spin, each on a CPU of its own.
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <stdexcept>

#include "common/gather.hpp"
#include "common/options.hpp"
#include "common/payload.hpp"
#include "common/printer.hpp"
#include "common/timing.hpp"
#include "multiedge/config.hpp"
#include "peers/bare_link.hpp"

namespace bench {
namespace {

using multiedge::Job;

/// A stream's receiver sends one small frame back for this many, which lets as many more be sent.
constexpr std::uint64_t frames_per_credit = 64;
constexpr std::uint64_t window_frames = 4 * frames_per_credit;
static_assert(window_frames < BareLink::receive_slots);
constexpr double patience_seconds = 10;
constexpr std::size_t signal_bytes = 46;

class Bare {
 public:
  Bare(Job& job, const Options& options, const std::string& way)
      : job_(job), options_(options), way_(way), leads_(index(job.self()) == 0) {
    multiedge::Config config;
    multiedge::read_environment(config.settings());
    if (job.nodes() != 2 || config.link_type == "udp") {
      throw std::invalid_argument("bare frames need 2 nodes in a lab with packet links");
    }
    for (const std::string_view nic : multiedge::comma_separated(config.nics)) {
      BareLink& link = links_.emplace_back(std::string(nic), way == "ring");
      link.aim_at(gather(job, link.address())[leads_ ? 1 : 0]);
    }
    fill_pattern(pattern_.bytes());
    bind_to_cpu(job.index_on_host());
  }

  /// A frame carries one operation, or as much of one as fits.
  Measurement measure(std::size_t bytes) {
    const auto payload = pattern_.bytes().first(std::min(bytes, links_[0].mtu()));
    job_.exchange({});
    if (options_.mode == "ping-pong") return leads_ ? ping(payload) : pong(payload);
    struct Arrivals {
      std::uint64_t frames;
      double seconds;
    } arrivals{};
    if (leads_) {
      send_stream(payload);
    } else {
      receive_stream(arrivals.frames, arrivals.seconds);
    }
    arrivals = gather(job_, arrivals)[1];
    discard_leftovers();
    return {way_, payload.size(), arrivals.frames, arrivals.seconds};
  }

 private:
  using Payload = std::span<const std::byte>;

  static void check_patience(double since) {
    if (now() - since < patience_seconds) return;
    throw std::runtime_error("bare frames have stopped arriving; they need links that lose none");
  }

  template <class Done>
  static void spin_until(const Done& done) {
    double since = 0;
    for (std::uint64_t turn = 1; !done(); ++turn) {
      if (turn % 65536 != 0) continue;
      if (since == 0) since = now();
      check_patience(since);
    }
  }

  static void send_one(BareLink& link, Payload payload) {
    spin_until([&] { return link.send(payload, 1) == 1; });
  }

  /// A frame that means "stop". Its length tells it from all others, even if a NIC pads them.
  Payload stop_for(std::size_t bytes) const {
    return pattern_.bytes().first(bytes == signal_bytes + 1 ? signal_bytes + 2 : signal_bytes + 1);
  }

  Measurement ping(Payload payload) {
    BareLink& link = links_[0];
    Samples latencies;
    std::uint64_t frames = 0;
    const double begin = now() + warm_up_seconds(options_.seconds);
    double first = 0;
    double start = now();
    while (frames == 0 || start < first + options_.seconds) {
      send_one(link, payload);
      spin_until([&] { return link.receive().has_value(); });
      const double end = now();
      if (start >= begin) {
        if (frames == 0) first = start;
        latencies.add((end - start) / 2);
        frames += 2;
      }
      start = end;
    }
    send_one(link, stop_for(payload.size()));
    return {way_,
            payload.size(),
            frames,
            start - first,
            false,
            {{"latency_us", latencies.quantile_us(0.5), "median us"},
             {"latency_p99_us", latencies.quantile_us(0.99), "p99 us"}}};
  }

  Measurement pong(Payload payload) {
    BareLink& link = links_[0];
    while (true) {
      std::optional<std::size_t> bytes;
      spin_until([&] { return (bytes = link.receive()).has_value(); });
      if (bytes == stop_for(payload.size()).size()) return {};
      send_one(link, payload);
    }
  }

  void send_stream(Payload payload) {
    std::vector<std::uint64_t> credit(links_.size(), window_frames);
    for (double heard_at = now();; check_patience(heard_at)) {
      for (std::size_t link = 0; link < links_.size(); ++link) {
        while (const auto bytes = links_[link].receive()) {
          if (bytes == stop_for(0).size()) return;
          credit[link] += frames_per_credit;
          heard_at = now();
        }
        credit[link] -= links_[link].send(payload, credit[link]);
      }
    }
  }

  /// Counts what arrives after the warm-up.
  void receive_stream(std::uint64_t& frames, double& seconds) {
    std::vector<std::uint64_t> arrived(links_.size());
    const auto take_frames = [&] {
      const std::uint64_t before = frames;
      for (std::size_t link = 0; link < links_.size(); ++link) {
        for (; links_[link].receive(); ++frames) {
          if (++arrived[link] % frames_per_credit != 0) continue;
          send_one(links_[link], pattern_.bytes().first(signal_bytes));
          ++frames;
          break;
        }
      }
      return frames > before;
    };
    for (const double length : {warm_up_seconds(options_.seconds), options_.seconds}) {
      // Frames that were waiting when the clock started did not arrive in its time.
      for (std::size_t round = 0; round < window_frames / frames_per_credit; ++round) take_frames();
      frames = 0;
      const double start = now();
      do {
        spin_until(take_frames);
        seconds = now() - start;
      } while (seconds < length);
    }
    send_one(links_[0], stop_for(0));
  }

  /// Frames still in flight would be taken for those of the next size.
  void discard_leftovers() {
    for (double last = now(); now() - last < 0.02;) {
      for (BareLink& link : links_) {
        link.send({}, 0);
        if (link.receive()) last = now();
      }
    }
  }

  Job& job_;
  const Options& options_;
  std::string way_;
  bool leads_;
  Pages pattern_{65536};
  std::deque<BareLink> links_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  const auto job = multiedge::Job::join();
  try {
    const bool speaks = index(job->self()) == 0;
    std::string way = "sendmmsg";
    const bench::Usage usage{
        "bare",
        "Measures raw frames with no protocol between two lab nodes.",
        {"ping-pong", "one-way"},
        {multiedge::Setting::choice("op", way, {"sendmmsg", "ring"}, "how frames are sent")}};
    if (bench::Options options; options.parse(usage, argc, argv, speaks)) {
      bench::Bare bare(*job, options, way);
      bench::Printer printer(options);
      for (const std::size_t bytes : options.sizes) {
        const bench::Measurement measurement = bare.measure(bytes);
        if (speaks) printer.print(measurement);
      }
    }
    job->report("");
  } catch (const std::exception& error) {
    job->fail(error.what());
  }
}
