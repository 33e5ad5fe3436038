#include "node/regions.hpp"

#include <stdexcept>
#include <string>

namespace multiedge {

void Regions::add(RegionId id, Bytes memory, ReadHook before_read) {
  const auto number = static_cast<std::size_t>(id);
  if (number >= max_regions || regions_[number]) {
    throw std::invalid_argument("region " + std::to_string(number) +
                                " is taken already, or not below " + std::to_string(max_regions));
  }
  regions_[number] = Region{memory, std::move(before_read)};
}

Regions::Region& Regions::added(RegionId id) {
  const auto number = static_cast<std::size_t>(id);
  if (number >= max_regions || !regions_[number]) {
    throw std::invalid_argument("region " + std::to_string(number) + " has not been added");
  }
  return *regions_[number];
}

std::optional<Regions::Place> Regions::find(RemoteAddress at, std::uint64_t bytes,
                                            Access access) const {
  if (at.region != RegionId::by_address) {
    const auto number = static_cast<std::size_t>(at.region);
    if (number >= max_regions || !regions_[number]) return std::nullopt;
    return regions_[number]->find(at.offset, bytes);
  }
  for (const auto& region : regions_) {
    if (!region) continue;
    const auto start = reinterpret_cast<std::uintptr_t>(region->memory.data());
    if (const auto place = region->find(at.offset - start, bytes)) return place;
  }
  if (is_accessible_ == nullptr || !is_accessible_(at.offset, bytes, access)) return std::nullopt;
  return Place{Bytes(reinterpret_cast<std::byte*>(at.offset), bytes), nullptr, 0};
}

std::optional<Regions::Place> Regions::Region::find(std::uint64_t offset,
                                                    std::uint64_t bytes) const {
  if (offset > memory.size() || bytes > memory.size() - offset) return std::nullopt;
  return Place{memory.subspan(offset, bytes), this, offset};
}

}  // namespace multiedge
