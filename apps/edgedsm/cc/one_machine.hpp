// `--native` and `--races`: builds that run as the threads of one process, with no DSM.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cc/command_line.hpp"

namespace edgedsm::command {

struct OneMachine {
  /// Removes the two options. Empty if there was neither.
  static std::optional<OneMachine> take_from(std::vector<std::string>& words);

  /// The runtime that takes the DSM's place, from the installation's root.
  std::string_view library() const;
  /// These go last. `libraries` is the installation's folder of them.
  std::vector<std::string> options(const CompilerLine& line, bool distribute,
                                   const std::string& libraries) const;

  bool races;
};

}  // namespace edgedsm::command
