// `edgedsm collect`, which node 0 of a job under srun or mpirun runs to make the statistics file.
#pragma once

#include <span>
#include <string>

namespace edgedsm::command {

/// The arguments are the file, the number of nodes, the seconds so far, and node 0's exit status,
/// or -1 at the start of the job. `transport/driver/job/collector.cpp` writes its input.
int collect(std::span<const std::string> arguments);

}  // namespace edgedsm::command
