// Finds what cannot work across nodes in a linked program. Each refusal is one line of text.
#pragma once

#include <functional>

#include "cc/toolchain/stand_in.hpp"

namespace edgedsm::toolchain {

/// Gives the linker's map of the program. That takes another link, so it is asked for only at need.
using LinkMap = std::function<const std::string&()>;

/// Atomic instructions and uses of thread-locals that our assembler has not seen.
Words refused_instructions(const std::string& program, const LinkMap& map);
/// Entries of OpenMP that we lack, and libraries that bring their own OpenMP.
Words refused_imports(const std::string& program, const LinkMap& map);

/// Uses of the C and C++ libraries that cannot work across nodes, which do not stop the link. The
/// map is that of the file `mapped`.
Words import_warnings(const std::string& program, const LinkMap& map, const std::string& mapped);

/// Whether a function of this name belongs to a runtime of OpenMP or OpenACC.
bool is_openmp_entry(std::string_view name);

}  // namespace edgedsm::toolchain
