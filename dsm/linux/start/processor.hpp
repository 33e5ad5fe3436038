// The features of this host's processor that code chooses its instructions by.
#pragma once

#include <set>
#include <string>

namespace edgedsm {

using Features = std::set<std::string>;

/// What code finds when it asks the processor or the kernel itself.
Features features_of_processor();
/// Those by which the C library has chosen among its versions of functions such as `sin`.
Features features_of_c_library();

/// A setting for GLIBC_TUNABLES that keeps the C library to these features. Empty where it has no
/// such setting.
std::string tunable_for_only(const Features& features);

}  // namespace edgedsm
