#include "virtual_time/reference.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "driver/threads/placement.hpp"
#include "launch/program.hpp"
#include "run/options.hpp"
#include "system.hpp"
#include "virtual_time/own_command.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Time;
using multiedge::virtual_time::EpochBook;
using multiedge::virtual_time::WorkerEpochs;
using ReferenceJson = nlohmann::ordered_json;

std::optional<std::string> contents_of(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  return (std::ostringstream() << file.rdbuf()).str();
}

std::int64_t workers_in_all(const RunOptions& options) {
  return options.worker_nodes() * options.transport.threads;
}

std::string measure_reference(const RunOptions& options) {
  std::string statistics = std::filesystem::temp_directory_path() / "edgedsm-reference-XXXXXX";
  const Descriptor made(::mkostemp(statistics.data(), O_CLOEXEC), "cannot make " + statistics);
  std::vector<std::string> arguments{"run",
                                     "--virtual-time",
                                     "--quiet",
                                     "--nodes=1",
                                     "--slack-us=500",
                                     fmt::format("--threads={}", workers_in_all(options)),
                                     fmt::format("--heap={}", options.dsm.heap),
                                     "--stats=" + statistics};
  if (options.timeout > 0) arguments.push_back(fmt::format("--timeout={}", options.timeout));
  if (!options.virtual_time.machine.empty())
    arguments.push_back("--machine=" + options.virtual_time.machine);
  arguments.insert(arguments.end(), options.command.begin(), options.command.end());
  if (!options.quiet) {
    fmt::print(stderr,
               "edgedsm: running {} on one node first, as the reference for its computing\n",
               options.command.front());
  }
  std::optional<std::string> text =
      run_own_command(arguments) ? contents_of(statistics) : std::nullopt;
  std::filesystem::remove(statistics);
  if (!text)
    throw std::runtime_error("the reference run on one node failed; --reference none skips it");
  return std::move(*text);
}

/// Why those statistics are not of the run that `options` describe. Empty if they are.
std::string mismatch(const ReferenceJson& run, const RunOptions& options,
                     const std::string& digest) {
  const ReferenceJson& config = run.at("config");
  if (run.at("clock") != "virtual" || config.at("nodes") != 1)
    return "it is not of a run with --virtual-time -n 1";
  if (run.at("failed") != false) return "its run failed";
  if (!run.at("virtual_time").contains("epochs"))
    return "an earlier release wrote it; make it again";
  if (run.at("virtual_time").at("program_digest") != digest)
    return fmt::format("it is of another binary, {}", config.at("program").dump());
  const ReferenceJson arguments = ReferenceJson::parse(
      ReferenceJson(std::vector(options.command.begin() + 1, options.command.end()))
          .dump(-1, ' ', false, ReferenceJson::error_handler_t::replace));
  if (config.at("arguments") != arguments)
    return fmt::format("it had other arguments, {}", config.at("arguments").dump());
  if (config.at("threads") != workers_in_all(options)) {
    return fmt::format("it had {} workers, and this run has {}", config.at("threads").dump(),
                       workers_in_all(options));
  }
  return {};
}

void read_epochs(const ReferenceJson& all, const EpochBook& book) {
  const auto refuse_unless = [](bool holds) {
    if (!holds) throw std::invalid_argument("its epochs are damaged");
  };
  refuse_unless(all.is_array() && all.size() <= EpochBook::most_workers);
  unsigned shift = 0;
  for (std::size_t worker = 0; worker < all.size(); ++worker) {
    WorkerEpochs& epochs = book.worker(worker);
    const auto count = all[worker].at("count").get<std::int64_t>();
    const auto times = all[worker].at("ns").get<std::vector<std::int64_t>>();
    const auto steps = all[worker].at("steps").get<std::vector<std::int64_t>>();
    refuse_unless(count >= 0 && times.size() == steps.size());
    epochs.expected = count;
    while (count != 0 && (epochs.expected - 1) >> epochs.shift >= WorkerEpochs::most_entries)
      ++epochs.shift;
    refuse_unless(times.size() == (count != 0 ? ((epochs.expected - 1) >> epochs.shift) + 1 : 0));
    for (std::size_t at = 0; at < times.size(); ++at) {
      refuse_unless(times[at] >= 0 && times[at] < std::int64_t{1} << 50 && steps[at] >= 0);
      epochs.entries[at] = {Time(times[at]), static_cast<std::uint64_t>(steps[at])};
    }
    shift = std::max(shift, epochs.shift);
  }
  for (std::size_t worker = 0; worker < all.size(); ++worker) {
    while (book.worker(worker).shift < shift) book.worker(worker).coarsen();
  }
  // A queue of tasks may deal them out differently this time, so a step is priced by all workers'.
  for (std::size_t at = 0; at < WorkerEpochs::most_entries; ++at) {
    Time time{};
    Time::rep steps = 0;
    for (std::size_t worker = 0; worker < all.size(); ++worker) {
      time += book.worker(worker).entries[at].time;
      steps += static_cast<Time::rep>(book.worker(worker).entries[at].steps);
    }
    for (std::size_t worker = 0; steps > 0 && worker < all.size(); ++worker)
      book.worker(worker).entries[at].time_a_step = time / steps;
  }
}

}  // namespace

Reference::Reference(RunOptions& options, const std::string& program)
    : digest_(fmt::format("{:016x}", std::hash<std::string>()(contents_of(program).value_or("")))),
      is_one_node_(options.nodes == 1),
      is_crowded_(std::cmp_greater(workers_in_all(options), multiedge::usable_cpus())) {
  if (!is_one_node_ && options.virtual_time.slack_us != 0)
    throw std::invalid_argument("--slack-us is only for a reference, which runs on one node");
  const std::string& path = options.virtual_time.reference;
  if (path == "none") return;
  if (path.empty()) {
    if (!is_one_node_ && is_crowded_ && is_splash_program(options.command.front()))
      read(options, measure_reference(options));
    return;
  }
  try {
    if (is_one_node_) throw std::invalid_argument("a run on one node is a reference itself");
    const std::optional<std::string> text = contents_of(path);
    if (!text) throw std::invalid_argument(std::strerror(errno));
    read(options, *text);
  } catch (const std::invalid_argument& error) {
    throw std::invalid_argument(fmt::format("--reference '{}': {}", path, error.what()));
  }
}

void Reference::read(const RunOptions& options, const std::string& text) try {
  const auto run = ReferenceJson::parse(text);
  if (const std::string cause = mismatch(run, options, digest_); !cause.empty())
    throw std::invalid_argument(cause);
  read_epochs(run.at("virtual_time").at("epochs"), book_);
  is_used_ = true;
} catch (const ReferenceJson::exception&) {
  throw std::invalid_argument("it is not a file that --stats wrote");
}

std::size_t Reference::workers_seen() const {
  std::size_t count = EpochBook::most_workers;
  while (count != 0 && book_.worker(count - 1).ended + book_.worker(count - 1).expected == 0)
    --count;
  return count;
}

bool Reference::fits() const {
  for (std::size_t worker = 0; worker < workers_seen(); ++worker) {
    if (book_.worker(worker).ended != book_.worker(worker).expected) return false;
  }
  return true;
}

std::string Reference::json() const {
  ReferenceJson json{{"program_digest", digest_}, {"reference", nullptr}};
  Time measured{};
  Time charged{};
  if (is_one_node_) json["epochs"] = ReferenceJson::array();
  for (std::size_t worker = 0; worker < workers_seen(); ++worker) {
    const WorkerEpochs& epochs = book_.worker(worker);
    measured += epochs.measured;
    charged += epochs.charged;
    if (!is_one_node_) continue;
    ReferenceJson& own = json["epochs"][worker] = {
        {"count", epochs.ended}, {"ns", ReferenceJson::array()}, {"steps", ReferenceJson::array()}};
    for (std::size_t at = 0; at << epochs.shift < epochs.ended; ++at) {
      own["ns"].push_back(epochs.entries[at].time.count());
      own["steps"].push_back(epochs.entries[at].steps);
    }
  }
  if (is_used_) {
    json["reference"] = {{"measured_seconds", std::chrono::duration<double>(measured).count()},
                         {"charged_seconds", std::chrono::duration<double>(charged).count()},
                         {"fits", fits()}};
  }
  return json.dump();
}

std::string Reference::table_rows() const {
  if (is_used_ && !fits()) {
    return "  the workers passed other barriers than in the reference, so their computing may be "
           "charged too low\n";
  }
  if (is_used_ || is_one_node_ || !is_crowded_ || workers_seen() == 0) return {};
  return "  the nodes shared this machine's caches, which lengthens their computing; see "
         "--reference\n";
}

}  // namespace edgedsm::command
