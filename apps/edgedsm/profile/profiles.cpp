#include "profile/profiles.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

#include "driver/job/control.hpp"
#include "system.hpp"

namespace edgedsm::command {

using multiedge::Feed;
using multiedge::Setting;

std::vector<Setting> ProfilePlan::settings() {
  return {
      Setting::toggle("sharing", sharing, "rank shared data by the time it costs, and say why"),
      Setting::text("trace", trace, "file for a timeline that Perfetto opens"),
      Setting::integer("trace-events", trace_events, 1, 100'000'000, "most events in the timeline"),
      Setting::text("pcap", pcap, "file for a capture of every frame sent"),
  };
}

Profiles::Profiles(const ProfilePlan& plan, std::size_t nodes, bool native,
                   const std::string& stats, bool wants_names) {
  if (native && (plan.sharing || !plan.trace.empty() || !plan.pcap.empty())) {
    throw std::invalid_argument(
        "--native runs no DSM, so --sharing, --trace and --pcap do not apply");
  }
  if ((!plan.trace.empty() && (plan.trace == stats || plan.trace == plan.pcap)) ||
      (!plan.pcap.empty() && plan.pcap == stats)) {
    throw std::invalid_argument("--stats, --trace and --pcap each need a file of their own");
  }
  std::string feeds{static_cast<char>(Feed::counters), static_cast<char>(Feed::signals)};
  if (plan.sharing) {
    sharing_.emplace(nodes);
    feeds += static_cast<char>(Feed::sharing);
  }
  if (wants_names) {
    names_.emplace(nodes);
    feeds += static_cast<char>(Feed::names);
  }
  if (!plan.trace.empty()) {
    trace_file_.emplace("--trace", plan.trace);
    trace_.emplace(plan.trace_events);
    feeds += static_cast<char>(Feed::trace);
  }
  if (!plan.pcap.empty()) {
    pcap_file_.emplace("--pcap", plan.pcap);
    capture_.emplace(pcap_file_->scratch());
    feeds += static_cast<char>(Feed::capture);
  }
  checked(::setenv(multiedge::control::feeds_variable, feeds.c_str(), 1), "cannot set a variable");
}

void Profiles::take(std::size_t node, Feed feed, std::string_view bytes) {
  if (feed == Feed::trace && trace_) return trace_->take(node, bytes);
  if (feed == Feed::sharing && sharing_) return sharing_->take(node, bytes);
  if (feed == Feed::names && names_) return names_->take(node, bytes);
  if (feed == Feed::capture && capture_) return capture_->take(node, bytes);
  throw std::runtime_error(fmt::format("node {} posted what nobody asked for", node));
}

std::optional<SharingReport> Profiles::sharing() const {
  return sharing_ ? std::optional(sharing_->report()) : std::nullopt;
}

void Profiles::write_files() {
  std::string failures;
  const auto write = [&](const std::optional<OutputFile>& file, auto& content) {
    if (!file || !content) return;
    try {
      file->write([&](std::FILE* stream) { content->write(stream); });
      if (const std::string loss = content->loss(); !loss.empty()) {
        fmt::print(stderr, "edgedsm: {}\n", loss);
      }
    } catch (const std::runtime_error& error) {
      failures += (failures.empty() ? "" : "; ") + std::string(error.what());
    }
  };
  write(trace_file_, trace_);
  write(pcap_file_, capture_);
  if (!failures.empty()) throw std::runtime_error(failures);
}

}  // namespace edgedsm::command
