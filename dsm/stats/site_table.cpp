#include "stats/site_table.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace edgedsm {
namespace {

constexpr std::int64_t not_timed = std::numeric_limits<std::int64_t>::max();
constinit std::atomic<std::int64_t> timed_since_ns{not_timed};
constinit std::atomic<std::uint32_t> table_generation{1};

/// Waits have one class an octave. Phases have eight, since small differences between them matter.
std::uint8_t length_class_of(SiteKind kind, std::uint64_t ns) {
  const std::uint64_t units = ns / 256 + 8;
  const std::uint64_t octave = std::bit_width(units) - 4;
  const std::uint64_t step = kind == SiteKind::phase ? (units >> octave) - 8 : 0;
  return std::min<std::uint64_t>(8 * octave + step, 255);
}

}  // namespace

void SiteTable::begin_timed_part(std::int64_t instant_ns, bool afresh) {
  timed_since_ns = instant_ns;
  if (afresh) ++table_generation;
}

void SiteTable::end_timed_part() { timed_since_ns = not_timed; }

std::int64_t SiteTable::timed_share(std::int64_t ns, std::int64_t end_ns) {
  return std::max<std::int64_t>(0, std::min(ns, end_ns - timed_since_ns));
}

void SiteTable::add(Absence absence, std::int64_t end_ns) {
  constexpr auto relaxed = std::memory_order_relaxed;
  constexpr std::size_t most_probes = 8;
  const std::uint32_t generation = table_generation;
  const std::int64_t ns = timed_share(absence.ns, end_ns);
  if (ns == 0) return;
  Absence::Key& key = absence.key;
  if (key.barrier != 0) key.length_class = length_class_of(key.kind, ns);
  const std::uint64_t mixed =
      (key.site ^ key.barrier << 20 ^ std::uint64_t{key.length_class} << 48 ^
       static_cast<std::uint64_t>(key.kind) << 44) *
      0x9e3779b97f4a7c15;
  for (std::size_t probe = 0; probe < most_probes; ++probe) {
    Entry& entry = entries_[((mixed >> 54) + probe) % entries_.size()];
    const bool is_free = entry.generation.load(relaxed) != generation;
    if (!is_free && entry.key != key) continue;
    const auto increase = [is_free](std::atomic<std::int64_t>& sum, std::int64_t by) {
      sum.store(is_free ? by : sum.load(relaxed) + by, relaxed);
    };
    increase(entry.count, absence.count);
    increase(entry.ns, ns);
    increase(entry.data_ns, std::min(absence.data_ns, ns));
    if (!is_free) return;
    entry.key = key;
    entry.generation.store(generation, std::memory_order_release);
    return;
  }
}

void SiteTable::for_each(const std::function<void(const Absence&)>& visit) const {
  for (const Entry& entry : entries_) {
    if (entry.generation == table_generation)
      visit({entry.key, entry.count, entry.ns, entry.data_ns});
  }
}

}  // namespace edgedsm
