// The memory that peers may reach.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "multiedge/types.hpp"

namespace multiedge {

class Regions {
 public:
  using ReadHook = std::function<void(std::uint64_t offset, std::uint64_t bytes)>;
  enum class Access : std::uint8_t { read, write };
  using AddressCheck = bool (*)(std::uint64_t address, std::uint64_t bytes, Access access);

  void add(RegionId id, Bytes memory, ReadHook before_read);
  /// These two throw unless the region has been added.
  void on_read_done(RegionId id, ReadHook read_done) { added(id).read_done = std::move(read_done); }
  void serve_in_place(RegionId id) { added(id).lends = true; }
  /// Opens the addresses outside every region that pass the check.
  void allow_any_address(AddressCheck is_accessible) { is_accessible_ = is_accessible; }

  /// The memory, if a peer may write all of it.
  std::optional<Bytes> writable(RemoteAddress at, std::uint64_t bytes) const {
    const auto place = find(at, bytes, Access::write);
    return place ? std::optional(place->memory) : std::nullopt;
  }
  /// Calls `reply` on the memory, between the region's two hooks. False if a peer may not read all
  /// of it. Where the read `may_borrow` and the region lends, `reply` is told so, and the second
  /// hook is left to `end_loan`.
  bool read(RemoteAddress at, std::uint64_t bytes, bool may_borrow, const auto& reply) const {
    const auto place = find(at, bytes, Access::read);
    if (!place) return false;
    const Region* hooked = bytes != 0 ? place->region : nullptr;
    if (hooked != nullptr && hooked->before_read) hooked->before_read(place->offset, bytes);
    const bool borrows = may_borrow && hooked != nullptr && hooked->lends;
    reply(ConstBytes(place->memory), borrows);
    if (!borrows && hooked != nullptr && hooked->read_done) hooked->read_done(place->offset, bytes);
    return true;
  }
  void end_loan(RemoteAddress at, std::uint64_t bytes) const {
    const auto place = find(at, bytes, Access::read);
    if (place && place->region->read_done) place->region->read_done(place->offset, bytes);
  }
  void for_each(const auto& visit) const {
    for (const auto& region : regions_) {
      if (region) visit(region->memory);
    }
  }

 private:
  struct Region;
  struct Place {
    Bytes memory;
    const Region* region;  ///< null outside every region
    std::uint64_t offset;
  };
  struct Region {
    Bytes memory;
    ReadHook before_read;
    ReadHook read_done;
    bool lends = false;

    std::optional<Place> find(std::uint64_t offset, std::uint64_t bytes) const;
  };

  Region& added(RegionId id);
  std::optional<Place> find(RemoteAddress at, std::uint64_t bytes, Access access) const;

  std::array<std::optional<Region>, max_regions> regions_;
  AddressCheck is_accessible_ = nullptr;
};

}  // namespace multiedge
