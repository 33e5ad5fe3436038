#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace graphics {

/// Creates or replaces a file with `bytes`, which lie in private memory. Throws if it cannot.
void write_file(const std::string& path, std::span<const std::byte> bytes);

}  // namespace graphics
