#include "file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include "input_error.hpp"

namespace graphics {

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  if (std::FILE* file = std::fopen(path.c_str(), "wb")) {
    const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
    if (std::fclose(file) == 0 && written) return;
  }
  throw splash::InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

}  // namespace graphics
