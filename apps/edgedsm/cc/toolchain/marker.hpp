// An instruction with no effect, by which the assembler vouches for the next one to the linker.
#pragma once

#include <string_view>

namespace edgedsm::toolchain {

inline constexpr std::string_view x86_marker = "nopl 0xed5ed5(%rax)";
inline constexpr std::string_view aarch64_marker = "movk xzr, #0xed5";

}  // namespace edgedsm::toolchain
