// The C library's own version of a function that the runtime stands in for.
#pragma once

#include <dlfcn.h>

#include "multiedge/next_symbol.hpp"

namespace edgedsm {

using multiedge::NextSymbol;
using multiedge::SymbolName;

}  // namespace edgedsm

#define EDGEDSM_NEXT(name) MULTIEDGE_NEXT(name)
