// Which allocation or static an address belongs to.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace edgedsm::command {

struct NamedBlock {
  std::uint64_t address;
  std::uint64_t bytes;
  std::string name;
  bool is_static;
};

class AddressNames {
 public:
  /// It replaces every block that it overlaps.
  void add(const NamedBlock& block) {
    if (block.bytes == 0) return;
    auto at = first_from(block.address);
    while (at != blocks_.end() && at->first < block.address + block.bytes) at = blocks_.erase(at);
    blocks_.emplace(block.address, block);
  }

  /// An address in no block gets one that stands for all such, and that starts at zero.
  const NamedBlock& at(std::uint64_t address) const {
    const auto found = first_from(address);
    return found != blocks_.end() && found->first <= address ? found->second : unnamed_;
  }

  /// The first line that is known to use the lock, barrier or condition.
  void add_use(std::uint64_t address, const std::string& line) { uses_.emplace(address, line); }
  /// Empty if there is none.
  std::string use_of(std::uint64_t address) const {
    const auto found = uses_.find(address);
    return found != uses_.end() ? found->second : "";
  }
  /// For such an object in no block.
  std::string name_by_use(std::uint64_t address) const {
    return uses_.contains(address) ? "(used at " + use_of(address) + ")" : unnamed_.name;
  }

  /// Visits the blocks that overlap the range, and `at(address)` if there is none.
  template <class Visit>
  void for_each(std::uint64_t address, std::uint64_t bytes, Visit visit) const {
    auto next = first_from(address);
    const auto overlaps = [&] { return next != blocks_.end() && next->first < address + bytes; };
    if (!overlaps()) visit(unnamed_);
    for (; overlaps(); ++next) visit(next->second);
  }

 private:
  using Blocks = std::map<std::uint64_t, NamedBlock>;

  /// The first block that ends after `address`.
  Blocks::const_iterator first_from(std::uint64_t address) const {
    const auto after = blocks_.upper_bound(address);
    if (after == blocks_.begin()) return after;
    const auto before = std::prev(after);
    return address - before->first < before->second.bytes ? before : after;
  }

  Blocks blocks_;
  std::map<std::uint64_t, std::string> uses_;
  NamedBlock unnamed_{0, 0, "(other)", false};
};

}  // namespace edgedsm::command
