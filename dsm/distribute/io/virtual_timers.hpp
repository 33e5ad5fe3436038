// The program's timers belong to node 0's process, and in virtual time to that node's clock.
#pragma once

#include <string_view>

#include "linux/next_symbol.hpp"
#include "multiedge/virtual_time.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// The function that carries a call out, once it has reached its node.
template <SymbolName name>
[[gnu::always_inline]] inline void* next_or_virtual() {
  constexpr std::string_view text = name.text;
  if constexpr (text.find("timer") != std::string_view::npos || text.ends_with("alarm")) {
    if (void* const function = multiedge::virtual_time::timer_call(text)) return function;
  }
  return NextSymbol<name>::get();
}

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
