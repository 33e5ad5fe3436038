// The results that the tables name. Each replaces what a call has returned in the C library's
// private memory with a shared copy that the program can use, and free, in the same way.
#pragma once

#include <ctime>

#include "io/copies.hpp"
#include "linux/next_symbol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Each is a `Finish`.
struct Result {
  static constexpr Finish value = nullptr;

  /// A `FILE*` that the call has opened.
  static Register new_stream(Register result, const Registers& passed);
  /// A string that the caller will free.
  static Register new_text(Register result, const Registers& passed);
  /// A string of the C library's, of which there are few.
  static Register lasting_text(Register result, const Registers& passed);
  /// A string that the function's next call overwrites.
  template <SymbolName function>
  static Register reused_text(Register result, const Registers& /*passed*/) {
    static constinit thread_local ReusedBlock block;
    if (!is_private(result)) return result;
    const char* const text = pointer_in<char>(result);
    return reinterpret_cast<Register>(block.holding(text, std::strlen(text) + 1));
  }
  static Register reused_date(Register result, const Registers& passed) {
    return reused_text<"asctime">(result, passed);
  }
  static Register reused_address(Register result, const Registers& passed);

  /// A `struct tm` points to the name of its zone.
  static Register reused_calendar(Register result, const Registers& passed);
  static Register filled_calendar(Register result, const Registers& passed);
  static Register parsed_date(Register result, const Registers& passed);
  static Register parsed_calendar(Register result, const Registers& passed);
  static Register normalised_calendar(Register result, const Registers& passed);

  static Register lasting_conventions(Register result, const Registers& passed);
  static Register locale_item(Register result, const Registers& passed);

  static Register new_symbols(Register result, const Registers& passed);
  static Register new_words(Register result, const Registers& passed);
  static Register new_paths(Register result, const Registers& passed);
  static Register new_addresses(Register result, const Registers& passed);
  static Register new_interfaces(Register result, const Registers& passed);
  static Register new_interface_names(Register result, const Registers& passed);
  template <std::size_t at>
  static Register new_registers(Register result, const Registers& passed) {
    if (passed[at] != 0 && static_cast<int>(result) >= 0) share_registers(passed[0], passed[at]);
    return result;
  }

 private:
  static bool is_private(Register result);
  static void share_zone_name(tm& time);
  static void share_registers(Register pattern, Register registers);
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
