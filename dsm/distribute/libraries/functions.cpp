// The formats are those of `.eh_frame_hdr` and `.eh_frame` in the Linux Standard Base, with the
// encodings that every linker and assembler uses for code of under 2 GiB.
#include "libraries/functions.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/records/rewritten.hpp"

namespace edgedsm::distribute {
namespace {

struct TableHeader {
  std::array<std::uint8_t, 4> version_and_encodings;
  std::int32_t descriptions;
  std::uint32_t count;
};
constexpr std::array<std::uint8_t, 4> usual_encodings{1, 0x1b, 0x03, 0x3b};

struct [[gnu::packed]] Description {
  /// Of what follows this field.
  std::uint32_t bytes;
  std::uint32_t common_part;
  std::int32_t code;
  std::uint32_t code_bytes;
  /// So many bytes lie between this field and the instructions for the unwinder.
  std::uint8_t extra_bytes;
};

}  // namespace

Functions::Functions(const LoadedObject& object) {
  const Elf64_Phdr* const segment = object.segment(PT_GNU_EH_FRAME);
  if (segment == nullptr) return;
  header_ = object.memory_of(*segment).data();
  const auto* const header = reinterpret_cast<const TableHeader*>(header_);
  if (header->version_and_encodings == usual_encodings)
    table_ = {reinterpret_cast<const Entry*>(header + 1), header->count};
}

Functions::Function Functions::operator[](std::size_t number) const {
  const std::byte* const start = header_ + table_[number].description;
  const auto& description = *reinterpret_cast<const Description*>(start);
  const std::size_t instructions_at = sizeof description + description.extra_bytes;
  const auto& mark = rewritten::function_mark;
  const bool marked =
      instructions_at + mark.size() <= sizeof description.bytes + description.bytes &&
      std::memcmp(start + instructions_at, mark.data(), mark.size()) == 0;
  return {{header_ + table_[number].code, description.code_bytes}, marked};
}

std::optional<Functions::Function> Functions::at(const void* instruction) const {
  const auto next = std::ranges::upper_bound(
      table_, static_cast<const std::byte*>(instruction) - header_, {}, &Entry::code);
  if (next == table_.begin()) return std::nullopt;
  const Function function = (*this)[next - table_.begin() - 1];
  return holds(function.code, instruction) ? std::optional(function) : std::nullopt;
}

}  // namespace edgedsm::distribute
