// What `--sharing` found.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace edgedsm::command {

enum class PageClass : std::uint8_t {
  own,
  read_only,
  producer_consumer,
  migratory,
  truly_shared,
  falsely_shared
};
inline constexpr auto page_class_names = std::to_array<std::string_view>(
    {"private", "read-only", "producer-consumer", "migratory", "truly shared", "falsely shared"});

struct Cost {
  std::int64_t ns = 0;
  std::uint64_t count = 0;

  void operator+=(const Cost& more) {
    ns += more.ns;
    count += more.count;
  }
};

struct SharingReport {
  /// Bytes of one allocation or static, from its start.
  struct Range {
    std::string name;
    std::uint64_t first;
    std::uint64_t last;
  };
  struct Writer {
    std::size_t node;
    std::vector<Range> ranges;
    std::size_t more_ranges = 0;
  };
  struct FalselySharedPage {
    std::uint64_t address;
    Cost cost;
    std::vector<Writer> writers;
  };
  struct TrulySharedPage {
    std::uint64_t address;
    Cost cost;
    /// The nodes that use the same bytes, and those bytes.
    std::vector<std::size_t> nodes;
    std::vector<Range> ranges;
    std::size_t more_ranges = 0;
  };
  /// All allocations of one name, or a static.
  struct Object {
    std::string name;
    bool is_static = false;
    Cost cost;
    std::array<std::uint64_t, page_class_names.size()> pages{};
    /// The costliest few.
    std::vector<FalselySharedPage> false_sharing;
    std::vector<TrulySharedPage> true_sharing;
  };
  /// Or a barrier.
  struct Lock {
    std::uint64_t address;
    std::string name;
    std::uint64_t offset;
    Cost cost;
    /// A source line, or empty.
    std::string used_at;
  };

  /// Each with the costliest first.
  std::vector<Object> objects;
  std::vector<Lock> locks;
  std::vector<Lock> barriers;
  /// Why the profile is not whole, if it is not.
  std::vector<std::string> warnings;

  /// The top of each list, for a terminal.
  std::string text() const;
  std::string json() const;
};

}  // namespace edgedsm::command
