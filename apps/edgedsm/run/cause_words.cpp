#include "run/cause_words.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace edgedsm::command {
namespace {

struct CauseWords {
  const char* kind;
  std::string what;
  const char* advice;
};

std::string in_words(std::uint64_t count) {
  return count < 1'000'000 ? std::to_string(count)
                           : fmt::format("{:.1f} million", static_cast<double>(count) / 1e6);
}

/// A count covers all of a cause's places, so the words say when one place is not the only one.
std::string at_place(const Cause& cause, const char* preposition = "at") {
  if (cause.places.empty() || cause.places.front().where.empty()) return {};
  const auto& [where, share] = cause.places.front();
  return share >= 0.95
             ? fmt::format(" {} {}", preposition, where)
             : fmt::format(" ({:.0f}% of the time {} {})", 100 * share, preposition, where);
}

CauseWords words_for(const Cause& cause, bool has_idle_nodes) {
  const std::string count = in_words(cause.count);
  const std::string at = at_place(cause);
  switch (cause.kind) {
    case Cause::Kind::serial:
      return {"serial", "main ran alone" + at_place(cause, "before"),
              "Make that part parallel, or leave it out of the timed part with edsm_roi_begin."};
    case Cause::Kind::imbalance:
      if (has_idle_nodes) {
        return {"imbalance", "some nodes had no thread, and workers waited for others" + at,
                "Start a thread for each slot, or run on fewer nodes."};
      }
      return {"imbalance", "workers waited for slower ones" + at,
              "Divide the work more evenly, or hand it out in pieces as workers become free."};
    case Cause::Kind::barriers:
      return {"barriers", fmt::format("workers passed a barrier {} times{}", count, at),
              "Do more work between barriers: merge loops or regions, or use nowait."};
    case Cause::Kind::lock:
      return {
          "lock", "workers waited for a lock or for their turn" + at,
          "Take the lock less often and hold it for less time, or give each worker its own data."};
    case Cause::Kind::atomics:
      return {"atomics",
              cause.count != 0 ? fmt::format("{} atomics{} ran on another node", count, at)
                               : fmt::format("atomics, flushes or flags{} had to wait", at),
              "Accumulate in each thread and combine once, as a reduction does."};
    case Cause::Kind::transfer:
      return {"transfer", "pages and their changes moved between nodes" + at,
              "Let each worker keep to the same data from phase to phase, and touch it first."};
    case Cause::Kind::false_sharing:
      return {"false-sharing", "nodes wrote different parts of the same pages" + at,
              "Give each node's data pages of its own; --sharing names the variables."};
    case Cause::Kind::hot_home:
      return {"hot-home", fmt::format("most data went to or came from node {}{}", cause.node, at),
              "Spread the data's homes: initialise it in parallel, or place it with edsm_place."};
    case Cause::Kind::thrashing:
      return {"thrashing", fmt::format("memory was short, and {} pages were evicted{}", count, at),
              "Give the nodes more memory, or have each worker use less data at a time."};
    case Cause::Kind::calls_on_node_zero:
      break;
  }
  return {"calls-on-node-zero", fmt::format("{} library calls{} ran on node 0", count, at),
          "Move input, output and other such calls out of parallel loops, or make fewer."};
}

std::string name_of(const Cause::Place& place, Cause::Kind kind) {
  if (!place.where.empty()) return place.where;
  return kind == Cause::Kind::serial ? "main" : "(unknown)";
}

/// Names come from the program's symbols, which must not steer the terminal.
std::string without_controls(std::string text) {
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return text;
}

}  // namespace

nlohmann::ordered_json describe_causes(const std::vector<Cause>& causes,
                                       const std::vector<std::size_t>& idle_nodes) {
  auto list = nlohmann::ordered_json::array();
  for (const Cause& cause : causes) {
    const CauseWords words = words_for(cause, !idle_nodes.empty());
    auto places = nlohmann::ordered_json::array();
    for (const Cause::Place& place : cause.places)
      places.push_back({{"where", name_of(place, cause.kind)}, {"share", place.share}});
    list.push_back(
        {{"kind", words.kind},
         {"seconds", cause.seconds},
         {"share", cause.share},
         {"where", name_of(cause.places.empty() ? Cause::Place{} : cause.places[0], cause.kind)},
         {"what", words.what},
         {"advice", words.advice},
         {"places", places}});
  }
  return list;
}

std::string cause_rows(const nlohmann::ordered_json& causes,
                       const std::vector<std::size_t>& idle_nodes, std::int64_t slots) {
  constexpr std::size_t most_causes = 3;
  constexpr double least_share = 0.005;
  std::string rows;
  if (!idle_nodes.empty()) {
    rows += fmt::format(
        "  {} {} got no thread in the timed part: threads fill one node after another, and the "
        "job has room for {}\n",
        idle_nodes.size() == 1 ? "node" : "nodes", fmt::join(idle_nodes, ", "), slots);
  }
  for (std::size_t at = 0; at < std::min(causes.size(), most_causes); ++at) {
    const auto share = causes[at]["share"].get<double>();
    if (share < least_share) break;
    if (at == 0) rows += "  where the workers' time was lost\n";
    rows +=
        fmt::format("  {:>4.0f}%: {}\n         {}\n", 100 * share,
                    without_controls(causes[at]["what"]), causes[at]["advice"].get<std::string>());
  }
  return rows;
}

}  // namespace edgedsm::command
