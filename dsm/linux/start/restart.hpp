// Shared memory holds pointers into libraries, so these need the same addresses on every host.
#pragma once

#include <string>

namespace edgedsm {

/// On a host of a real cluster, executes the program again, with address randomisation off and its
/// libraries placed by placer.c. Called again there, it puts back the limit and the variables that
/// it had to change.
void restart_at_fixed_addresses(char** argv);

/// Executes the program again, with one more setting in GLIBC_TUNABLES.
[[noreturn]] void restart_with_tunable(char** argv, const std::string& tunable);
/// Whether that has happened. If so, it takes the setting out of the variable again.
bool take_back_tunable();

}  // namespace edgedsm
