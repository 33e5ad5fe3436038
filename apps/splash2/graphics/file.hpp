#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

namespace graphics {

/// Creates or replaces a file with `bytes`, which lie in private memory. Throws if it cannot.
void write_file(const std::string& path, std::span<const std::byte> bytes);

/// Throws if writing `output` would replace one of the `others`. An empty path names no file.
void require_own_file(const std::string& output, std::initializer_list<std::string> others);

}  // namespace graphics
