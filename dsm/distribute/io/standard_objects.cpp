// Linked into every distributed program: room for `std::cout` and its kin, which libstdc++ then
// uses in place of its own. Among the program's statics they are shared, so a format that one
// thread sets holds on every node.
//
// They are constructed before the statics become shared, and only the executable's initialised data
// keeps its contents through that.
#include <istream>
#include <ostream>

#include "shared_cells.hpp"

#define ROOM_FOR(name, type, symbol) \
  [[gnu::section(".data")]] alignas(type) char edgedsm_##name[sizeof(type)] __asm__(symbol)

// NOLINTBEGIN(modernize-avoid-c-arrays)
ROOM_FOR(cin, std::istream, "_ZSt3cin");
ROOM_FOR(cout, std::ostream, "_ZSt4cout");
ROOM_FOR(cerr, std::ostream, "_ZSt4cerr");
ROOM_FOR(clog, std::ostream, "_ZSt4clog");
ROOM_FOR(wcin, std::wistream, "_ZSt4wcin");
ROOM_FOR(wcout, std::wostream, "_ZSt5wcout");
ROOM_FOR(wcerr, std::wostream, "_ZSt5wcerr");
ROOM_FOR(wclog, std::wostream, "_ZSt5wclog");
// NOLINTEND(modernize-avoid-c-arrays)

// The program's view of the C library's variables, such as `stdout`; see variables.hpp.
[[gnu::section(".data")]] edgedsm::distribute::SharedCells edgedsm_shared_cells;
