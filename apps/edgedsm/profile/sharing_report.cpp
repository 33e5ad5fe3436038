#include "profile/sharing_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

namespace edgedsm::command {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t rows_shown = 10;
constexpr std::size_t pages_shown = 3;
constexpr std::size_t writers_shown = 8;

template <class T>
std::span<const T> top(const std::vector<T>& items, std::size_t count) {
  return std::span(items).first(std::min(items.size(), count));
}

/// A name must not steer the terminal, so all but printable ASCII is escaped.
std::string printable(std::string_view name) {
  std::string text;
  for (const unsigned char letter : name) {
    text += letter >= ' ' && letter <= '~' ? std::string(1, static_cast<char>(letter))
                                           : fmt::format("\\x{:02x}", letter);
  }
  return text;
}

std::string describe_pages(const SharingReport::Object& object) {
  std::string text;
  for (std::size_t kind = object.pages.size(); kind-- > 0;) {
    if (object.pages[kind] == 0) continue;
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", object.pages[kind],
                        page_class_names[kind]);
  }
  return text;
}

std::string describe_ranges(const std::vector<SharingReport::Range>& ranges, std::size_t more) {
  std::string text;
  const std::string* named = nullptr;
  for (const SharingReport::Range& range : ranges) {
    if (named != nullptr) text += ',';
    if (named == nullptr || *named != range.name) text += ' ' + printable(range.name) + " bytes";
    text += fmt::format(" {}-{}", range.first, range.last);
    named = &range.name;
  }
  return text + (more != 0 ? fmt::format(", and {} more ranges\n", more) : "\n");
}

std::string describe_writers(const SharingReport::FalselySharedPage& page) {
  std::string text;
  for (const SharingReport::Writer& writer : top(page.writers, writers_shown)) {
    text += fmt::format("  node {} wrote{}", writer.node,
                        describe_ranges(writer.ranges, writer.more_ranges));
  }
  if (page.writers.size() > writers_shown) {
    text += fmt::format("  and {} more nodes\n", page.writers.size() - writers_shown);
  }
  return text;
}

std::string describe_true_sharing(std::span<const SharingReport::Object> objects) {
  std::string text;
  std::size_t shown = 0;
  for (const SharingReport::Object& object : objects) {
    if (object.true_sharing.empty() || shown++ >= pages_shown) continue;
    const SharingReport::TrulySharedPage& page = object.true_sharing.front();
    text += fmt::format("\nTrue sharing in {}, on the page at {:#x}\n  {} nodes use{}",
                        printable(object.name), page.address, page.nodes.size(),
                        describe_ranges(page.ranges, page.more_ranges));
  }
  if (text.empty()) return text;
  return text +
         "These are the same bytes, so padding will not help. Give each node a copy and combine "
         "them\n"
         "later, or keep the work on one node. If nothing orders the accesses they are a data "
         "race,\n"
         "which `edgedsm cc --races` finds.\n";
}

std::string describe_waits(std::string_view title, const std::vector<SharingReport::Lock>& locks) {
  if (locks.empty()) return {};
  std::string text =
      fmt::format("\n{}, by waiting\n{:>10} {:>9}  {}\n", title, "seconds", "waits", "name");
  for (const SharingReport::Lock& lock : top(locks, rows_shown)) {
    const bool has_line = lock.used_at.empty() || lock.name.ends_with(lock.used_at + ")");
    text +=
        fmt::format("{:10.4f} {:9}  {}{}{}\n", lock.cost.ns / 1e9, lock.cost.count,
                    printable(lock.name), lock.offset != 0 ? fmt::format(" + {}", lock.offset) : "",
                    has_line ? "" : ", used at " + printable(lock.used_at));
  }
  return text;
}

Json json_of(const std::vector<SharingReport::Range>& ranges) {
  Json list;
  for (const SharingReport::Range& range : ranges) {
    list.push_back({{"name", range.name}, {"first", range.first}, {"last", range.last}});
  }
  return list;
}

Json json_of(const std::vector<SharingReport::Lock>& locks) {
  Json list = Json::array();
  for (const SharingReport::Lock& lock : locks) {
    list.push_back({{"name", lock.name},
                    {"offset", lock.offset},
                    {"used_at", lock.used_at},
                    {"address", fmt::format("{:#x}", lock.address)},
                    {"seconds", lock.cost.ns / 1e9},
                    {"waits", lock.cost.count}});
  }
  return list;
}

Json json_of(const SharingReport::TrulySharedPage& page) {
  return {{"address", fmt::format("{:#x}", page.address)},
          {"seconds", page.cost.ns / 1e9},
          {"nodes", page.nodes},
          {"ranges", json_of(page.ranges)},
          {"more_ranges", page.more_ranges}};
}

Json json_of(const SharingReport::FalselySharedPage& page) {
  Json writers = Json::array();
  for (const SharingReport::Writer& writer : page.writers) {
    writers.push_back({{"node", writer.node},
                       {"ranges", json_of(writer.ranges)},
                       {"more_ranges", writer.more_ranges}});
  }
  return {{"address", fmt::format("{:#x}", page.address)},
          {"seconds", page.cost.ns / 1e9},
          {"writers", writers}};
}

}  // namespace

std::string SharingReport::text() const {
  std::string text = "\nShared data, by the time that faults on it took in the timed part\n";
  if (objects.empty()) {
    text += "  none: no page was used after a worker had started on a second node\n";
  } else {
    text += fmt::format("{:>10} {:>9}  {:<28} {}\n", "seconds", "faults", "name", "pages");
  }
  for (const Object& object : top(objects, rows_shown)) {
    text += fmt::format("{:10.4f} {:9}  {:<28} {}\n", object.cost.ns / 1e9, object.cost.count,
                        printable(object.name) + (object.is_static ? " (static)" : ""),
                        describe_pages(object));
  }
  if (objects.size() > rows_shown) {
    text += fmt::format("and {} more, which --stats lists\n", objects.size() - rows_shown);
  }

  std::vector<std::uint64_t> shown;
  for (const Object& object : top(objects, rows_shown)) {
    if (object.false_sharing.empty() || shown.size() == pages_shown) continue;
    const FalselySharedPage& page = object.false_sharing.front();
    if (std::ranges::count(shown, page.address) != 0) continue;
    shown.push_back(page.address);
    text += fmt::format("\nFalse sharing in {}, on the page at {:#x}\n{}", printable(object.name),
                        page.address, describe_writers(page));
  }
  if (!shown.empty()) {
    text +=
        "These are different bytes. Give each node's part a page of its own, or group\nthe "
        "data by its owner.\n";
  }
  text += describe_true_sharing(top(objects, rows_shown));
  text += describe_waits("Locks", locks) + describe_waits("Barriers", barriers);
  for (const std::string& warning : warnings)
    text += fmt::format("edgedsm: --sharing: {}\n", warning);
  return text;
}

std::string SharingReport::json() const {
  Json json{{"objects", Json::array()},
            {"locks", json_of(locks)},
            {"barriers", json_of(barriers)},
            {"warnings", warnings}};
  for (const Object& object : objects) {
    Json entry{{"name", object.name},
               {"kind", object.is_static ? "static" : "heap"},
               {"seconds", object.cost.ns / 1e9},
               {"faults", object.cost.count},
               {"false_sharing", Json::array()},
               {"true_sharing", Json::array()}};
    for (std::size_t kind = 0; kind < object.pages.size(); ++kind) {
      entry["pages"][std::string(page_class_names[kind])] = object.pages[kind];
    }
    for (const FalselySharedPage& page : object.false_sharing)
      entry["false_sharing"].push_back(json_of(page));
    for (const TrulySharedPage& page : object.true_sharing)
      entry["true_sharing"].push_back(json_of(page));
    json["objects"].push_back(std::move(entry));
  }
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace edgedsm::command
