#include "engine/regions.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <stdexcept>
#include <string>

namespace multiedge {
namespace {

/// Has the kernel fault the pages in, which gives an error where a load or store would crash.
bool is_accessible(std::uint64_t address, std::uint64_t bytes, Regions::Access access) {
  if (address + bytes < address) return false;
  const std::uint64_t start = address - address % static_cast<std::uint64_t>(getpagesize());
  return bytes == 0 ||
         madvise(reinterpret_cast<void*>(start), address + bytes - start,
                 access == Regions::Access::read ? MADV_POPULATE_READ : MADV_POPULATE_WRITE) == 0;
}

}  // namespace

void Regions::add(RegionId id, Bytes memory, BeforeRead before_read) {
  const auto number = static_cast<std::size_t>(id);
  if (number >= max_regions || regions_[number]) {
    throw std::invalid_argument("region " + std::to_string(number) +
                                " is taken already, or not below " + std::to_string(max_regions));
  }
  regions_[number] = Region{memory, std::move(before_read)};
}

void Regions::allow_any_address() {
  if (!is_accessible(reinterpret_cast<std::uintptr_t>(this), 1, Access::write)) {
    throw std::runtime_error("--any-address needs MADV_POPULATE_WRITE, which came in Linux 5.14");
  }
  any_address_ = true;
}

std::optional<Bytes> Regions::reach(RemoteAddress at, std::uint64_t bytes, Access access) const {
  if (at.region != RegionId::by_address) {
    const auto number = static_cast<std::size_t>(at.region);
    if (number >= max_regions || !regions_[number]) return std::nullopt;
    return regions_[number]->reach(at.offset, bytes, access);
  }
  for (const auto& region : regions_) {
    if (!region) continue;
    const auto start = reinterpret_cast<std::uintptr_t>(region->memory.data());
    if (const auto memory = region->reach(at.offset - start, bytes, access)) return memory;
  }
  if (!any_address_ || !is_accessible(at.offset, bytes, access)) return std::nullopt;
  return Bytes(reinterpret_cast<std::byte*>(at.offset), bytes);
}

std::optional<Bytes> Regions::Region::reach(std::uint64_t offset, std::uint64_t bytes,
                                            Access access) const {
  if (offset > memory.size() || bytes > memory.size() - offset) return std::nullopt;
  if (access == Access::read && before_read && bytes != 0) before_read(offset, bytes);
  return memory.subspan(offset, bytes);
}

}  // namespace multiedge
