#include "linux/memory/memory_watch.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <optional>
#include <string>

#include "linux/next_symbol.hpp"
#include "net/messenger.hpp"

namespace edgedsm {
namespace {

constexpr std::size_t mebibyte = 1 << 20;
/// So much of the host's memory is left alone.
constexpr std::size_t host_reserve = 64 * mebibyte;
/// The kernel's count of a node's memory may exceed `--memory` by so much. It is less than the
/// 64 MiB that users are promised, since a node on a busy host notices late.
constexpr std::size_t allowance = 59 * mebibyte;
/// So many bytes may be mapped in both views of a node that is full.
constexpr std::size_t mapped_twice = mebibyte;

std::size_t batch_for(std::size_t bound) { return std::clamp(bound / 64, mebibyte, 8 * mebibyte); }

/// The start of a file of the kernel's, or nothing. A stream would use the program's locale and
/// the C library's lock of streams, and so could wait for a page that waits for an eviction.
std::string text_of(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return {};
  const multiedge::Descriptor owner(file, "open");
  std::string text(16384, '\0');
  text.resize(std::max<ssize_t>(EDGEDSM_NEXT(pread)(file, text.data(), text.size(), 0), 0));
  return text;
}

/// The number after the `key` that begins a line, or with no key the first word of the file.
std::optional<std::size_t> number_in(const std::string& path, const std::string& key = {}) {
  const std::string text = '\n' + text_of(path);
  const std::size_t line = text.find('\n' + key);
  if (line == std::string::npos) return std::nullopt;
  const std::size_t word =
      std::min(text.find_first_not_of(' ', line + 1 + key.size()), text.size());
  std::size_t number = 0;
  const bool is_number = std::from_chars(&text[word], &text[text.size()], number).ec == std::errc();
  return is_number ? std::optional(number) : std::nullopt;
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
  const std::string groups = text_of("/proc/self/cgroup");
  for (std::size_t at = 0; (at = groups.find(':', at)) != std::string::npos;) {
    const std::string_view rest = std::string_view(groups).substr(at, groups.find('\n', at) - at);
    at += rest.size();
    for (const GroupFiles& files : group_versions) {
      if (!rest.starts_with(files.controller)) continue;
      room = std::min(room, room_in(std::string(rest.substr(files.controller.size())), files));
    }
  }
  return room;
}

}  // namespace

MemoryWatch::MemoryWatch(const AddressSpace& memory, std::size_t limit_bytes,
                         std::size_t nodes_on_host)
    : memory_(memory),
      limit_bytes_(limit_bytes),
      nodes_on_host_(nodes_on_host),
      statm_(open("/proc/self/statm", O_RDONLY | O_CLOEXEC), "/proc/self/statm") {
  const ProcessMemory own = process_memory();
  fixed_bytes_ = own.mapped_bytes - own.private_bytes;
  MemoryWatch::refresh();
}

std::size_t MemoryWatch::available_bytes() {
  const auto host_kib = number_in("/proc/meminfo", "MemAvailable:");
  return std::min(control_group_room(),
                  host_kib ? *host_kib * 1024 : std::numeric_limits<std::size_t>::max() / 2);
}

void MemoryWatch::refresh() {
  const std::size_t resident = memory_.resident_bytes();
  available_then_ = available_bytes();
  resident_then_ = resident;
}

MemoryWatch::ProcessMemory MemoryWatch::process_memory() const {
  std::array<char, 128> line{};
  const ssize_t length = EDGEDSM_NEXT(pread)(statm_.get(), line.data(), line.size() - 1, 0);
  if (length < 0) fail_errno("/proc/self/statm");
  enum Field : std::uint8_t { size, resident, of_files, fields };
  std::array<std::size_t, fields> pages{};
  const char* at = line.data();
  for (std::size_t& count : pages) at = std::from_chars(at, line.data() + length, count).ptr + 1;
  return {pages[resident] * system_page_bytes,
          (pages[resident] - std::min(pages[resident], pages[of_files])) * system_page_bytes};
}

std::size_t MemoryWatch::host_bound(std::size_t sharers) const {
  const std::size_t available = available_then_;
  const std::size_t resident = resident_then_;
  return available >= host_reserve ? resident + (available - host_reserve) / sharers
                                   : resident - std::min(resident, host_reserve - available);
}

MemoryUse MemoryWatch::measure() {
  const std::size_t resident = memory_.resident_bytes();
  const ProcessMemory own = process_memory();
  const std::size_t other = own.private_bytes + fixed_bytes_;
  raise_to(peak_bytes_, resident + other);
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  if (limit_bytes_ != 0) {
    // A node can be up to two batches over its bound before it notices.
    const std::size_t uncounted_bytes = allowance - mapped_twice - 2 * batch_for(limit_bytes_);
    limit = limit_bytes_ - std::min(other - std::min(other, uncounted_bytes), limit_bytes_ / 2);
    const std::size_t most_mapped = limit + std::max(other, uncounted_bytes) + mapped_twice;
    // The pages stay in the file. This only keeps tools such as `ps` from counting them twice.
    if (own.mapped_bytes > most_mapped)
      madvise(memory_.runtime_view().data(), memory_.runtime_view().size(), MADV_DONTNEED);
  }
  const std::size_t bound = std::min(limit, host_bound(1));
  const std::size_t page = memory_.page_bytes();
  return {.resident = resident / page,
          .bound = bound / page,
          .sure_bound = std::min(limit, host_bound(nodes_on_host_)) / page,
          .batch = batch_for(bound) / page};
}

void MemoryWatch::follow_growth() {
  const std::size_t resident = memory_.resident_bytes();
  last_growth_bytes_ = resident - std::min(resident, last_resident_bytes_);
  if (last_growth_bytes_ == 0 || last_growth_bytes_ >= mebibyte) last_resident_bytes_ = resident;
  if (last_growth_bytes_ >= mebibyte) refresh();
}

void MemoryWatch::fail_if_full() const {
  const std::size_t resident = memory_.resident_bytes();
  if (limit_bytes_ != 0 && resident > limit_bytes_) {
    fail_with(
        "out of memory: the program has touched {} MiB of shared memory here, and --memory allows "
        "{} MiB",
        resident / mebibyte, limit_bytes_ / mebibyte);
  }
  // Enough for two more periods at this pace.
  const std::size_t reserve =
      host_reserve + std::min(2 * last_growth_bytes_ * nodes_on_host_, 1024 * mebibyte);
  if (last_growth_bytes_ >= mebibyte && available_then_ < reserve) {
    fail_with(
        "out of memory: the program has touched {} MiB of shared memory here, and the machine has "
        "{} MiB left",
        resident / mebibyte, available_then_ / mebibyte);
  }
}

}  // namespace edgedsm
