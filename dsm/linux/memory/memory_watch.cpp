#include "linux/memory/memory_watch.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

namespace edgedsm {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

/// The number after `key`, or with no key the first word of the file.
std::optional<std::size_t> number_in(const std::string& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::size_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

/// Where a version of control groups keeps its memory figures.
struct GroupFiles {
  std::string_view controller;  ///< as in /proc/self/cgroup
  const char* root;
  const char* limit;
  const char* usage;
  const char* inactive_cache;
  const char* active_cache;
};
constexpr std::array<GroupFiles, 2> group_versions{{
    {":memory:", "/sys/fs/cgroup/memory", "limit_in_bytes", "usage_in_bytes", "total_inactive_file",
     "total_active_file"},
    {"::", "/sys/fs/cgroup", "max", "current", "inactive_file", "active_file"},
}};

/// What the tightest of a group and those above it has left, counting file cache as free.
std::size_t room_in(std::string group, const GroupFiles& files) {
  std::size_t room = std::numeric_limits<std::size_t>::max();
  for (;; group.resize(group.rfind('/'))) {
    const std::string folder = files.root + group + "/memory.";
    if (const auto limit = number_in(folder + files.limit)) {
      const std::size_t usable = *limit +
                                 number_in(folder + "stat", files.inactive_cache).value_or(0) +
                                 number_in(folder + "stat", files.active_cache).value_or(0);
      room = std::min(room, usable - std::min(usable, number_in(folder + files.usage).value_or(0)));
    }
    if (group.empty()) return room;
  }
}

std::size_t control_group_room() {
  std::size_t room = std::numeric_limits<std::size_t>::max();
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string_view rest = std::string_view(line).substr(line.find(':'));
    for (const GroupFiles& files : group_versions) {
      if (!rest.starts_with(files.controller)) continue;
      room = std::min(room, room_in(std::string(rest.substr(files.controller.size())), files));
    }
  }
  return room;
}

std::size_t available_bytes() {
  const auto host_kib = number_in("/proc/meminfo", "MemAvailable:");
  return std::min(control_group_room(),
                  host_kib ? *host_kib * 1024 : std::numeric_limits<std::size_t>::max());
}

}  // namespace

void MemoryWatch::check() {
  const std::size_t resident = memory_.resident_bytes();
  if (limit_bytes_ != 0 && resident > limit_bytes_) {
    fail_with(
        "out of memory: the program has touched {} MiB of shared memory here, and --memory allows "
        "{} MiB",
        resident / mebibyte, limit_bytes_ / mebibyte);
  }
  if (resident < last_resident_bytes_ + mebibyte) return;
  // Enough for two more periods at this pace.
  const std::size_t reserve =
      64 * mebibyte +
      std::min(2 * (resident - last_resident_bytes_) * nodes_on_host_, 1024 * mebibyte);
  last_resident_bytes_ = resident;
  const std::size_t available = available_bytes();
  if (available < reserve) {
    fail_with(
        "out of memory: the program has touched {} MiB of shared memory here, and the machine has "
        "{} MiB left",
        resident / mebibyte, available / mebibyte);
  }
}

}  // namespace edgedsm
