// Shared memory holds pointers into libraries, so these need the same addresses on every host.
#pragma once

namespace edgedsm {

/// On a host of a real cluster, executes the program again, with address randomisation off and its
/// libraries placed by placer.c. Called again there, it puts back the limit and the variables that
/// it had to change.
void restart_at_fixed_addresses(char** argv);

}  // namespace edgedsm
