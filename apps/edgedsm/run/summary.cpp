#include "run/summary.hpp"

#include <fmt/core.h>

#include "launch/units.hpp"

namespace edgedsm::command {
namespace {

double sum_of(const Summary::Sums& sums, const std::string& name) {
  const auto found = sums.find(name);
  return found == sums.end() ? 0 : found->second;
}

std::string percent(double part, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * part / whole : 0);
}

std::string counted(std::int64_t count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string headline(const Summary& summary, const RunOptions& options) {
  const std::string& program = options.command.front();
  std::string line = fmt::format("edgedsm: {} on ", program.substr(program.rfind('/') + 1));
  line += options.native ? counted(options.transport.threads, "native thread")
                         : fmt::format("{} x {}", counted(options.worker_nodes(), "node"),
                                       counted(options.transport.threads, "worker"));
  if (options.dsm.memory_nodes != 0)
    line += " and " + counted(options.dsm.memory_nodes, "memory node");
  if (summary.roi_seconds) line += fmt::format(", timed part {:.3f} s", *summary.roi_seconds);
  if (summary.partial) line += ", as far as it came";
  if (options.virtual_time.on) {
    line += fmt::format(" (projected, for {} a node)", counted(options.virtual_time.cores, "core"));
  }
  if (summary.verified) line += *summary.verified ? ", verified" : ", FAILED its check";
  return line + '\n';
}

std::string time_rows(const Summary::Sums& time, double nodes) {
  std::vector<const char*> accounts{"compute", "data", "lock", "barrier", "protocol"};
  // A native run has only those.
  for (const char* account : {"traps", "serving", "preempted"}) {
    if (time.contains(account)) accounts.push_back(account);
  }
  double whole = 0;
  for (const auto& [account, seconds] : time) whole += seconds;
  if (whole == 0) return {};
  // Most programs have few of these, and all would make the table too wide.
  for (const char* account : {"atomics", "calls", "condition", "serial", "idle"}) {
    if (sum_of(time, account) >= 0.0005 * whole) accounts.push_back(account);
  }
  std::string names = fmt::format("  {:<14}", "time");
  std::string seconds = fmt::format("  {:<14}", "s a worker");
  std::string shares = fmt::format("  {:<14}", "share");
  for (const char* account : accounts) {
    names += fmt::format("{:>11}", account);
    seconds += fmt::format("{:>11.3f}", sum_of(time, account) / nodes);
    shares += fmt::format("{:>11}", percent(sum_of(time, account), whole));
  }
  return fmt::format("{}\n{}\n{}\n", names, seconds, shares);
}

std::string rate_name(std::uint64_t rate) {
  if (rate == LabPlan::unshaped) return "max";
  const double megabits = static_cast<double>(rate) / 1e6;
  return megabits >= 1000 ? fmt::format("{}G", megabits / 1000) : fmt::format("{}M", megabits);
}

std::string network_rows(const Summary& summary, const RunOptions& options) {
  const double data = sum_of(summary.network, "data_frames");
  if (data == 0) return {};
  const std::string kind = options.virtual_time.on ? "virtual" : options.transport.link_type;
  std::string rows =
      fmt::format("  {:<14}{:>11}{:>11}{:>11}\n", kind + " link", "rate", "frames", "bytes");
  const std::vector<std::uint64_t> rates = options.lab.rates();
  for (std::size_t link = 0; link < summary.links.size(); ++link) {
    const bool in_lab = options.hosts.hosts.empty() && link < rates.size();
    rows +=
        fmt::format("  {:<14}{:>11}{:>11.0f}{:>11}\n", link, in_lab ? rate_name(rates[link]) : "-",
                    sum_of(summary.links[link], "tx_frames"),
                    in_bytes(sum_of(summary.links[link], "tx_bytes")));
  }
  const double resent = sum_of(summary.network, "retransmitted_frames");
  const double extra = sum_of(summary.network, "ack_frames") +
                       sum_of(summary.network, "nack_frames") +
                       sum_of(summary.network, "probe_frames") + resent;
  return rows + fmt::format("  extra frames {} (resent {}), out of order {}\n",
                            percent(extra, data), percent(resent, data),
                            percent(sum_of(summary.network, "out_of_order_frames"), data));
}

}  // namespace

std::string Summary::table(const RunOptions& options) const {
  return headline(*this, options) + time_rows(time, static_cast<double>(options.worker_nodes())) +
         network_rows(*this, options);
}

}  // namespace edgedsm::command
