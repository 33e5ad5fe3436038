// Calls on the process's state that no table can describe.
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <iostream>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "io/repeated.hpp"

namespace edgedsm::distribute {
namespace {

// The last of these to be destroyed would flush `std::cout`, which is shared, after the job's end.
const auto* const keeps_streams_open = new std::ios_base::Init;

// The loader calls this after the program's destructors, and before the runtime's.
[[gnu::destructor(101)]] void stop_carrying() {
  if (this_node.runtime == nullptr || this_node.number != 0) return;
  std::cout.flush();
  std::clog.flush();
  std::wcout.flush();
  std::wclog.flush();
  std::fflush(nullptr);  // a stream may write through the program's own functions
  job_is_ending = true;
}

/// The C library asks the kernel once how much memory its merge sort may take, with a buffer on the
/// stack. If that call failed, the order of equal elements could change.
const AtStart prepare_sorting([](Runtime&) {
  std::array<char, 2048> elements{};
  std::qsort(elements.data(), 2, elements.size() / 2, [](const void*, const void*) { return 0; });
});

/// The multiplier and the addend of `erand48` and its kin are each node's own.
constinit bool has_own_multiplier = false;

/// Seeding also restores the usual multiplier.
void restore_multiplier() {
  if (!must_carry() || !has_own_multiplier) return;
  repeat_on_every_node(
      [](const Registers&) {
        has_own_multiplier = false;
        if (this_node.number != 0) EDGEDSM_NEXT(srand48)(0);
      },
      {});
}

Register old_seed(Register result, const Registers& /*passed*/) {
  static constinit thread_local ReusedBlock block;
  return reinterpret_cast<Register>(block.holding(pointer_in<void>(result), 3 * sizeof(short)));
}

}  // namespace

// A library's handlers are for its statics, of which each node has its own.
EDGEDSM_STAND_IN(__cxa_atexit) {
  void* const function = NextSymbol<"__cxa_atexit">::get();
  if (given[2] != 0 && must_carry() && !is_everywhere(reinterpret_cast<void*>(given[2])))
    return call_with(function, given);
  return carry("atexit", function, {Where::node_zero, Result::value, {}}, given);
}

extern "C" double drand48() noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(drand48)();
  double drawn = 0;
  on_node_zero([&] { drawn = EDGEDSM_NEXT(drand48)(); });
  return drawn;
}

EDGEDSM_STAND_IN(lcong48) {
  if (!must_carry()) return call_with(NextSymbol<"lcong48">::get(), given);
  repeat_on_every_node(
      [](const Registers& passed) {
        has_own_multiplier = true;
        call_with(NextSymbol<"lcong48">::get(), passed);
      },
      registers_of(lasting_bytes(pointer_in<void>(given[0]), 7 * sizeof(short))));
  return 0;
}
EDGEDSM_STAND_IN(srand48) {
  restore_multiplier();
  return carry("srand48", NextSymbol<"srand48">::get(), {Where::node_zero}, given);
}
EDGEDSM_STAND_IN(seed48) {
  restore_multiplier();
  return carry("seed48", NextSymbol<"seed48">::get(),
               {Where::node_zero, old_seed, {parameters::fixed(3 * sizeof(short))}}, given);
}

// It takes a seventh argument.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[noreturn]] void __chk_fail();
extern "C" ssize_t __recvfrom_chk(int socket, void* data, size_t bytes, size_t room, int flags,
                                  sockaddr* from, socklen_t* from_bytes) {
  if (bytes > room) __chk_fail();
  return recvfrom(socket, data, bytes, flags, from, from_bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

// A conversion of the program's own for `printf` runs where the text is made, on any node. Every
// node registers the same ones in the same order, and so gives them the same numbers.
template <SymbolName name>
Register register_conversion(const Registers& given) {
  static constinit thread_local Register result = 0;
  if (!must_carry()) return call_with(NextSymbol<name>::get(), given);
  repeat_on_every_node(
      [](const Registers& passed) { result = call_with(NextSymbol<name>::get(), passed); }, given);
  return result;
}
EDGEDSM_STAND_IN(register_printf_function) {
  return register_conversion<"register_printf_function">(given);
}
EDGEDSM_STAND_IN(register_printf_specifier) {
  return register_conversion<"register_printf_specifier">(given);
}
EDGEDSM_STAND_IN(register_printf_type) {
  return register_conversion<"register_printf_type">(given);
}
EDGEDSM_STAND_IN(register_printf_modifier) {
  const wchar_t* letters = pointer_in<wchar_t>(given[0]);
  if (must_carry())
    letters =
        static_cast<wchar_t*>(lasting_bytes(letters, (std::wcslen(letters) + 1) * sizeof(wchar_t)));
  return register_conversion<"register_printf_modifier">(registers_of(letters));
}

// It prints to the node's own streams, and hands the program its own state.
EDGEDSM_STAND_IN(argp_parse) {
  if (in_program() && this_node.number != 0)
    fail("argp_parse cannot work across nodes: call it from the main thread");
  return call_with(NextSymbol<"argp_parse">::get(), given);
}

}  // namespace edgedsm::distribute

// Without stdio, the standard streams would have buffers of their own on node 0 alone.
bool std::ios_base::sync_with_stdio(bool sync) {
  using Function = bool (*)(bool);
  if (edgedsm::distribute::this_node.nodes > 1) return true;
  return reinterpret_cast<Function>(
      edgedsm::NextSymbol<"_ZNSt8ios_base15sync_with_stdioEb">::get())(sync);
}
