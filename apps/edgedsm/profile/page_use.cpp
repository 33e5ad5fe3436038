#include "profile/page_use.hpp"

#include <algorithm>
#include <bit>

namespace edgedsm::command {
namespace {

constexpr std::size_t max_ranges = 8;

}  // namespace

PageClass PageUse::classify() const {
  if (nodes == 1) return PageClass::own;
  if (writers.empty()) return PageClass::read_only;
  if (writers.size() == 1) return PageClass::producer_consumer;
  std::size_t changed_bytes = 0;
  std::size_t contended_bytes = 0;
  for (std::size_t at = 0; at < bytes / 8; ++at) {
    std::uint8_t once = 0;
    std::uint8_t twice = 0;
    for (const Writer& writer : writers) {
      const auto bits = static_cast<std::uint8_t>(writer.changes[at]);
      twice |= once & bits;
      once |= bits;
    }
    changed_bytes += std::popcount(once);
    contended_bytes += std::popcount(twice);
  }
  if (2 * contended_bytes < changed_bytes) return PageClass::falsely_shared;
  return writing_visits >= 3 * reading_visits ? PageClass::migratory : PageClass::truly_shared;
}

std::vector<SharingReport::Writer> PageUse::ranges(const AddressNames& names) const {
  std::vector<SharingReport::Writer> found;
  for (const Writer& writer : writers) {
    SharingReport::Writer shown{.node = writer.node};
    const NamedBlock* open_in = nullptr;
    for (std::size_t byte = 0; byte < bytes; ++byte) {
      if (!writer.changed(byte)) {
        const auto changed = [&](const Writer& other) { return other.changed(byte); };
        if (std::ranges::any_of(writers, changed)) open_in = nullptr;
        continue;
      }
      const NamedBlock& block = names.at(address + byte);
      const std::uint64_t offset = block.bytes != 0 ? address + byte - block.address : byte;
      if (open_in != &block) shown.ranges.push_back({block.name, offset, offset});
      shown.ranges.back().last = offset;
      open_in = &block;
    }
    shown.more_ranges = shown.ranges.size() - std::min(shown.ranges.size(), max_ranges);
    shown.ranges.resize(shown.ranges.size() - shown.more_ranges);
    found.push_back(std::move(shown));
  }
  std::ranges::sort(found, {}, &SharingReport::Writer::node);
  return found;
}

}  // namespace edgedsm::command
