// The functions of a loaded object, from the table by which exceptions unwind them.
#pragma once

#include <optional>

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Nothing here allocates or takes a lock.
class Functions {
 public:
  struct Function {
    Bytes code;
    /// It has been through our assembler, which leaves a mark in its entry.
    bool rewritten;
  };

  explicit Functions(const LoadedObject& object);

  /// They are in the order of their addresses.
  std::size_t size() const { return table_.size(); }
  Function operator[](std::size_t number) const;
  std::optional<Function> at(const void* instruction) const;

  /// Calls `visit(code, is_function)` for each function in the segment, and for what lies between.
  void for_each_part(Bytes segment, const auto& visit) const {
    std::byte* done = segment.data();
    for (std::size_t number = 0; number < size(); ++number) {
      const Bytes code = (*this)[number].code;
      if (!holds(segment, code.data()) || code.data() < done) continue;
      visit(Bytes{done, code.data()}, false);
      visit(code, true);
      done = code.data() + code.size();
    }
    visit(Bytes{done, std::to_address(segment.end())}, false);
  }

 private:
  /// Both count from the table's header.
  struct Entry {
    std::int32_t code;
    std::int32_t description;
  };

  std::byte* header_ = nullptr;
  std::span<const Entry> table_;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
