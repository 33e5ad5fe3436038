#include "stats/recorder.hpp"

#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>

#include "multiedge/virtual_time.hpp"
#include "stats/site_report.hpp"

namespace edgedsm {

struct Recorder::Mark {
  static constexpr Kind kind = Kind::mark;
  Caller caller;
  Edge edge;
};

namespace {

using Json = nlohmann::ordered_json;

struct Verdict {
  static constexpr Kind kind = Kind::verdict;
  Caller caller;
  bool passed;
};

Json traffic_by_cause(const multiedge::NetworkCounters& network) {
  const auto of = [&](multiedge::Flags cause) { return network.tagged_bytes[tag_of(cause)]; };
  return {{"page", of(traffic::page) + network.tagged_bytes[multiedge::results_tag]},
          {"diff", of(traffic::diff)},
          {"notice", of(traffic::notice)},
          {"lock", of(traffic::lock)},
          {"barrier", of(traffic::barrier)},
          {"other", of(traffic::other)}};
}

Json counts(const auto& snapshot, const std::vector<std::string>& names) {
  const multiedge::NetworkCounters& network = snapshot.network.network;
  Json json = Json::parse(snapshot.network.json());
  for (std::size_t at = 0; at < names.size(); ++at) json["dsm"][names[at]] = snapshot.counters[at];
  if (Json& dsm = json["dsm"]; dsm.contains(UseSample::counter_name)) {
    dsm[UseSample::counter_name] =
        UseSample::shown(dsm[UseSample::counter_name], dsm["pages_fetched"]);
  }
  json["traffic"] = traffic_by_cause(network);
  json["latency"]["miss"] = {{"upper_us", Histogram::upper_us}, {"counts", snapshot.miss_latency}};
  json["latency"]["lock"] = {{"upper_us", Histogram::upper_us}, {"counts", snapshot.lock_latency}};
  json["protocol_cpu_seconds"] = (network.service_cpu_ns + network.caller_cpu_ns) / 1e9;
  return json;
}

}  // namespace

Recorder::Recorder(Messenger& messenger, const ProtocolOptions& options, Instruments& instruments,
                   Accounts accounts, std::function<std::size_t()> peak_bytes,
                   std::uintptr_t load_address)
    : messenger_(messenger),
      options_(options),
      instruments_(instruments),
      accounts_(std::move(accounts)),
      peak_bytes_(std::move(peak_bytes)),
      load_address_(load_address) {
  timed_.times.resize(max_workers);
  scratch_.times.resize(max_workers);
  messenger.on<Mark>([this](NodeId, const Mark& request, ConstBytes) {
    mark(request.edge);
    messenger_.reply(request.caller);
  });
  messenger.on<Verdict>([this](NodeId, const Verdict& verdict, ConstBytes) {
    {
      const std::scoped_lock lock(mutex_);
      verified_ = verified_.value_or(true) && verdict.passed;
    }
    messenger_.reply(verdict.caller);
  });
}

// Node 0 begins first and ends last, so that its clock covers what every node counts.

void Recorder::begin(bool provisional) {
  const Booked marking(messenger_.probe(), Activity::protocol);
  const Mark request{.edge = provisional ? Edge::provisional_begin : Edge::begin};
  messenger_.ask(NodeId{0}, request);
  messenger_.ask_nodes(1, messenger_.nodes(), request);
}

void Recorder::end() {
  const Booked marking(messenger_.probe(), Activity::protocol);
  const Mark request{.edge = Edge::end};
  messenger_.ask_nodes(1, messenger_.nodes(), request);
  messenger_.ask(NodeId{0}, request);
}

void Recorder::end_if_open() {
  {
    const std::scoped_lock lock(mutex_);
    if (!open_) return;
  }
  const Mark request{.edge = Edge::exit};
  messenger_.ask_nodes(1, messenger_.nodes(), request);
  mark(Edge::exit);
}

void Recorder::set_verified(bool passed) { messenger_.ask(NodeId{0}, Verdict{.passed = passed}); }

void Recorder::mark(Edge edge) {
  const std::scoped_lock lock(mutex_);
  if (edge == Edge::exit && !open_) return;
  if (edge == Edge::end && (!open_ || provisional_)) fail("edsm_roi_end without edsm_roi_begin");
  if (edge == Edge::begin && open_ && !provisional_) fail("edsm_roi_begin within the timed part");
  if (edge == Edge::begin && provisional_) {
    take(timed_);
  } else {
    take(scratch_);
    timed_.subtract_from(scratch_);
  }
  const bool afresh = edge == Edge::begin && provisional_;
  open_ = edge == Edge::begin || edge == Edge::provisional_begin;
  provisional_ = edge == Edge::provisional_begin;
  const std::int64_t instant_ns = (afresh ? timed_ : scratch_).instant_ns;
  if (open_) {
    SiteTable::begin_timed_part(instant_ns, afresh);
  } else {
    instruments_.serial.interrupt(instant_ns);
    SiteTable::end_timed_part();
  }
  if (instruments_.names != nullptr && messenger_.self() == NodeId{0}) {
    using PathEdge = multiedge::virtual_time::Edge;
    multiedge::virtual_time::mark_timed_part(afresh  ? PathEdge::restart
                                             : open_ ? PathEdge::begin
                                                     : PathEdge::end,
                                             std::chrono::nanoseconds(instant_ns));
    if (!open_) instruments_.names->end_timed_part();
  }
  if (instruments_.sharing != nullptr)
    open_ ? instruments_.sharing->begin(afresh) : instruments_.sharing->end();
}

void Recorder::take(Snapshot& snapshot) const {
  snapshot.instant_ns = now_ns();
  for (int worker = 0; worker < max_workers; ++worker) {
    if (const TimeAccount* account = accounts_(worker))
      snapshot.times[worker] = account->totals(snapshot.instant_ns);
  }
  snapshot.network = messenger_.fabric().statistics();
  snapshot.counters = instruments_.counters.values();
  snapshot.miss_latency = instruments_.miss_latency.counts();
  snapshot.lock_latency = instruments_.lock_latency.counts();
}

std::vector<Absence> Recorder::absences(std::int64_t instant_ns) const {
  std::vector<Absence> all;
  const auto keep = [&](const Absence& absence) { all.push_back(absence); };
  if (messenger_.self() == NodeId{0}) instruments_.serial.for_each(keep, instant_ns);
  for (int worker = 0; worker < max_workers; ++worker) {
    const TimeAccount* account = accounts_(worker);
    if (account != nullptr && account->sites() != nullptr) account->sites()->for_each(keep);
  }
  return all;
}

void Recorder::Snapshot::subtract_from(const Snapshot& later) {
  const auto subtract = [](auto& earlier, const auto& from) {
    std::ranges::transform(from, earlier, earlier.begin(), std::minus());
  };
  instant_ns = later.instant_ns - instant_ns;
  network = later.network - network;
  subtract(counters, later.counters);
  subtract(miss_latency, later.miss_latency);
  subtract(lock_latency, later.lock_latency);
  for (std::size_t worker = 0; worker < times.size(); ++worker) {
    subtract(times[worker], later.times[worker]);
  }
}

std::string Recorder::report(std::int64_t timed_ns, std::string_view vm,
                             std::string_view more) const {
  const std::scoped_lock lock(mutex_);
  return describe(timed_, timed_ns, verified_, vm, Naming::symbols, more);
}

std::string Recorder::partial_report(std::string_view vm, Naming naming) const {
  Snapshot timed{.times = std::vector<Times>(max_workers)};
  Snapshot now = timed;
  std::unique_lock lock(mutex_);
  timed = timed_;
  if (open_) {
    take(now);
    timed.subtract_from(now);
  }
  const std::optional<bool> verified = verified_;
  lock.unlock();
  return describe(timed, std::nullopt, verified, vm, naming);
}

std::string Recorder::describe(const Snapshot& timed, std::optional<std::int64_t> job_timed_ns,
                               std::optional<bool> verified, std::string_view vm, Naming naming,
                               std::string_view more) const {
  const std::int64_t timed_ns = job_timed_ns.value_or(timed.instant_ns);
  std::array<double, account_count> seconds{};
  int workers = 0;
  for (const Times& times : timed.times) {
    if (std::reduce(times.begin(), times.end()) == 0) continue;
    ++workers;
    for (std::size_t at = 0; at < account_count; ++at) seconds[at] += times[at] / 1e9;
  }
  for (double& sum : seconds) sum /= std::max(workers, 1);
  const auto of = [&](auto account) -> double& {
    return seconds[static_cast<std::size_t>(account)];
  };
  // Preemption is booked when a span of computing ends, and some may be from before the timed part.
  of(Loss::preempted) += std::min(of(Activity::compute), 0.0);
  of(Activity::compute) = std::max(of(Activity::compute), 0.0);
  // A worker that has not started, or has finished, is idle. And while the marks
  // of the timed part travel, the job is doing the runtime's work.
  of(Activity::idle) +=
      std::max(0.0, timed.instant_ns / 1e9 - std::reduce(seconds.begin(), seconds.end()));
  of(Activity::protocol) += std::max<std::int64_t>(0, timed_ns - timed.instant_ns) / 1e9;

  Snapshot whole{.times = std::vector<Times>(max_workers)};
  take(whole);
  Json json = counts(whole, instruments_.counters.names());
  json["roi"] = counts(timed, instruments_.counters.names());
  for (std::size_t at = 0; at < account_count; ++at) json["time"][account_names[at]] = seconds[at];
  json["workers"] = workers;
  json["sites"] =
      report_sites(absences(whole.instant_ns),
                   naming == Naming::symbols ? std::optional(load_address_) : std::nullopt);
  json["peak_memory_bytes"] = peak_bytes_();
  json["vm"] = vm;
  Json& options = json["protocol_settings"] = Json::object();
  for (const ProtocolOptions::Added& option : options_.added()) {
    std::visit([&](const auto& value) { options[option.name] = value; }, option.value);
  }
  json["roi_seconds"] = job_timed_ns ? Json(timed_ns / 1e9) : Json();
  json["partial"] = !job_timed_ns;
  json["counted_seconds"] = (whole.instant_ns - started_ns_) / 1e9;
  json["verified"] = verified ? Json(*verified) : Json();
  json.update(Json::parse(more));
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace edgedsm
