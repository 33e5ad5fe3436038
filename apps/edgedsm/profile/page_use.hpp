// How the nodes used one page, and what that makes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/address_names.hpp"
#include "profile/sharing_report.hpp"

namespace edgedsm::command {

struct PageUse {
  struct Writer {
    std::size_t node;
    /// A bit for each byte that the node changed; at least one is set.
    std::string changes;

    bool changed(std::size_t byte) const { return (changes[byte / 8] >> byte % 8 & 1) != 0; }
  };

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::size_t nodes = 0;
  std::uint64_t writing_visits = 0;
  std::uint64_t reading_visits = 0;
  std::vector<Writer> writers;

  PageClass classify() const;
  /// In node order. A range runs on over bytes that nobody changed, but not out of its block.
  std::vector<SharingReport::Writer> ranges(const AddressNames& names) const;
};

}  // namespace edgedsm::command
