// Checks that addresses and messages mean the same on every node.
#pragma once

#include <string>
#include <string_view>

#include "linux/memory/program_image.hpp"
#include "multiedge/job.hpp"

namespace edgedsm {

/// The build ID that its linker gave it, or else a hash of its file.
std::string describe_build(const LoadedObject& library);
/// A line for each library that is loaded now, with its file's name, its build and its address.
std::string describe_libraries();

/// Collective. Node 0 throws if another node's program, libraries or settings differ from its own.
void check_identities(multiedge::Job& job, const ProgramImage& image, std::string libraries,
                      std::string_view settings);

}  // namespace edgedsm
