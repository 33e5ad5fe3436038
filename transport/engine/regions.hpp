// The memory that peers may reach.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "multiedge/types.hpp"

namespace multiedge {

class Regions {
 public:
  using BeforeRead = std::function<void(std::uint64_t offset, std::uint64_t bytes)>;
  enum class Access : std::uint8_t { read, write };

  void add(RegionId id, Bytes memory, BeforeRead before_read);
  /// Opens all of the process's mapped memory. Throws if the kernel cannot check addresses.
  void allow_any_address();

  /// The memory, if a peer may have that access to all of it. A read's hook is called first.
  std::optional<Bytes> reach(RemoteAddress at, std::uint64_t bytes, Access access) const;
  void for_each(const auto& visit) const {
    for (const auto& region : regions_) {
      if (region) visit(region->memory);
    }
  }

 private:
  struct Region {
    Bytes memory;
    BeforeRead before_read;

    std::optional<Bytes> reach(std::uint64_t offset, std::uint64_t bytes, Access access) const;
  };

  std::array<std::optional<Region>, max_regions> regions_;
  bool any_address_ = false;
};

}  // namespace multiedge
