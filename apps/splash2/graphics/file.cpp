#include "file.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>

#include "input_error.hpp"

namespace graphics {

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  if (std::FILE* file = std::fopen(path.c_str(), "wb")) {
    const bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
    if (std::fclose(file) == 0 && written) return;
  }
  throw splash::InputError(fmt::format("cannot write {}: {}", path, std::strerror(errno)));
}

void require_own_file(const std::string& output, std::initializer_list<std::string> others) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (output.empty() || fs::is_other(output, ignored)) return;
  const auto place = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  for (const std::string& other : others) {
    if (!other.empty() &&
        (fs::equivalent(output, other, ignored) || place(output) == place(other))) {
      throw splash::InputError(
          fmt::format("writing {} would replace {}: name another file", output, other));
    }
  }
}

}  // namespace graphics
