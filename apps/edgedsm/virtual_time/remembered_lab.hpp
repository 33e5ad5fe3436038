// The machine of a run that names no machine file.
#pragma once

#include "virtual_time/machine_file.hpp"

namespace edgedsm::command {

/// This machine's lab. It is measured the first time, and kept in the user's cache folder.
Machine remembered_lab();

}  // namespace edgedsm::command
