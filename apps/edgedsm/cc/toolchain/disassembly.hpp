// The code of a linked program, and where each piece of it came from.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace edgedsm::toolchain {

struct Instruction {
  std::uint64_t address;
  std::string_view function;
  /// As objdump prints it.
  std::string_view text;
};

void for_each_instruction(const std::string& program,
                          const std::function<void(const Instruction&)>& visit);

/// The object file that the linker's map gives for an address.
std::string object_at(std::uint64_t address, const std::string& map);

}  // namespace edgedsm::toolchain
