// What a failing node says when no launcher speaks for it.
#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <string_view>

namespace multiedge {

/// Safe in a signal handler.
inline void say_last_words(std::string_view node, std::string_view cause) {
  const auto piece = [](std::string_view text) {
    return iovec{const_cast<char*>(text.data()), text.size()};
  };
  const std::array line{piece("edgedsm: "), piece(node), piece(": "), piece(cause), piece("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, line.data(), line.size());
}

}  // namespace multiedge
