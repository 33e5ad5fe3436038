// Host files, in the forms that Open MPI and MPICH read.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace edgedsm::command {

struct Host {
  /// As ssh takes it, perhaps with `user@`.
  std::string name;
  std::size_t slots = 1;
  /// These are empty unless the file gives them.
  std::string nics;
  std::string port;
  std::string edgedsm;
};

/// In the file's order. A host that is named again gets more slots, and one without any is left
/// out. Says on stderr which of other launchers' keys it ignores.
/// Throws `std::invalid_argument`, which quotes a bad line with its number.
std::vector<Host> read_host_file(const std::string& path);

}  // namespace edgedsm::command
