// Fortran's input and output. Its units are node 0's, so each call of a statement runs there, on
// the one thread that serves the caller: libgfortran holds a unit's lock from the first to the
// last. A statement on an internal unit stays on its node.
#include <cstddef>
#include <span>

#include "base/failure.hpp"
#include "io/carry.hpp"
#include "io/copies.hpp"

namespace edgedsm::distribute {
namespace {

/// IOPARM_DT_HAS_INTERNAL_UNIT, in the flags with which a READ's or WRITE's block starts.
constexpr std::uint32_t has_internal_unit = 1U << 14;

bool is_internal(Register statement) {
  return (*reinterpret_cast<std::uint32_t*>(statement) & has_internal_unit) != 0;
}

/// On the private stack even with one node, so that what libgfortran keeps for itself is private.
Register in_fortran(const char* name, void* function, Where where, Parameter data,
                    const Registers& given) {
  if (function != nullptr && (where == Where::own_node || this_node.nodes == 1))
    return on_private_stack([&] { return call_with(function, given); });
  return carry(name, function, {where, Result::value, {parameters::value, data}}, given);
}

Where place_of(const Registers& given) {
  return is_internal(given[0]) ? Where::own_node : Where::node_zero;
}

/// libgfortran's array descriptor, since GCC 8.
struct ArrayDescriptor {
  struct Dimension {
    std::ptrdiff_t stride;
    std::ptrdiff_t lower;
    std::ptrdiff_t upper;
  };
  struct Type {
    std::size_t element_bytes;
    int version;
    std::int8_t rank;
    std::int8_t type;
    std::int16_t attribute;
  };
  std::byte* base;
  std::size_t offset;
  Type type;
  std::ptrdiff_t span;
  std::array<Dimension, 15> dimensions;
};

/// An array that is private to this node travels in a copy of all the bytes that it spans.
Register transfer_array(const char* name, void* function, Registers given) {
  const auto& array = *reinterpret_cast<const ArrayDescriptor*>(given[1]);
  const Where where = place_of(given);
  if (!must_carry() || this_node.number == 0 || where == Where::own_node || array.base == nullptr ||
      is_everywhere(array.base))
    return in_fortran(name, function, where, parameters::value, given);
  ArrayDescriptor moved{nullptr, array.offset, array.type, array.span, {}};
  std::ptrdiff_t first = 0;
  std::ptrdiff_t last = 0;
  for (int at = 0; at < array.type.rank; ++at) {
    const auto [stride, lower, upper] = moved.dimensions[at] = array.dimensions[at];
    if (upper < lower) return in_fortran(name, function, where, parameters::value, given);
    (stride < 0 ? first : last) += stride * (upper - lower);
  }
  const auto element_bytes = static_cast<std::ptrdiff_t>(array.type.element_bytes);
  const SharedCopy copy(array.base + first * element_bytes, (last - first + 1) * element_bytes);
  moved.base = static_cast<std::byte*>(copy.data()) - first * element_bytes;
  given[1] = reinterpret_cast<Register>(&moved);
  return in_fortran(name, function, where, parameters::value, given);
}

}  // namespace

#define IN_FORTRAN(name, where, data)                                                         \
  EDGEDSM_STAND_IN(_gfortran_##name) {                                                        \
    using namespace parameters;                                                               \
    return in_fortran("_gfortran_" #name, NextSymbol<"_gfortran_" #name>::get(), where, data, \
                      given);                                                                 \
  }
#define ON_UNIT(name) IN_FORTRAN(name, Where::node_zero, value)
#define IN_TRANSFER(name) IN_FORTRAN(name, place_of(given), value)
#define TRANSFER(name, data)                                 \
  IN_FORTRAN(transfer_##name, place_of(given), direct(data)) \
  IN_FORTRAN(transfer_##name##_write, place_of(given), direct(data))
#define TRANSFER_ARRAY(name) \
  EDGEDSM_STAND_IN(name) { return transfer_array(#name, NextSymbol<#name>::get(), given); }

ON_UNIT(st_open)
ON_UNIT(st_close)
ON_UNIT(st_inquire)
ON_UNIT(st_flush)
ON_UNIT(st_rewind)
ON_UNIT(st_backspace)
ON_UNIT(st_endfile)
ON_UNIT(st_wait)
ON_UNIT(st_wait_async)
ON_UNIT(st_iolength)
ON_UNIT(st_iolength_done)

IN_TRANSFER(st_read)
IN_TRANSFER(st_read_done)
IN_TRANSFER(st_write)
IN_TRANSFER(st_write_done)
IN_TRANSFER(st_set_nml_var_dim)
IN_TRANSFER(transfer_derived)
TRANSFER(integer, counted(2))
TRANSFER(logical, counted(2))
TRANSFER(real, counted(2))
TRANSFER(real128, counted(2))
// The second part of a complex(10) starts at byte 16.
TRANSFER(complex, static_cast<int>(given[2]) == 10 ? fixed(32) : counted(2, 2))
TRANSFER(complex128, counted(2, 2))
TRANSFER(character, sized(2))
TRANSFER(character_wide, sized(2, 4))
TRANSFER_ARRAY(_gfortran_transfer_array)
TRANSFER_ARRAY(_gfortran_transfer_array_write)

// These two take a structure by value, which is in no register.
template <SymbolName name, class... Arguments>
static void add_to_namelist(void* statement, Arguments... arguments) {
  const auto call = [&] {
    reinterpret_cast<void (*)(void*, Arguments...)>(NextSymbol<name>::get())(statement,
                                                                             arguments...);
  };
  must_carry() && !is_internal(reinterpret_cast<Register>(statement)) ? on_node_zero(call)
                                                                      : on_private_stack(call);
}

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" void _gfortran_st_set_nml_var(void* statement, void* variable, char* name, int kind,
                                         std::size_t length, ArrayDescriptor::Type type) {
  add_to_namelist<"_gfortran_st_set_nml_var">(statement, variable, name, kind, length, type);
}
extern "C" void _gfortran_st_set_nml_dtio_var(void* statement, void* variable, char* name, int kind,
                                              std::size_t length, ArrayDescriptor::Type type,
                                              void* procedure, void* table) {
  add_to_namelist<"_gfortran_st_set_nml_dtio_var">(statement, variable, name, kind, length, type,
                                                   procedure, table);
}
// NOLINTEND(bugprone-reserved-identifier)

// Intrinsics that use units or the command line.
ON_UNIT(flush_i4)
ON_UNIT(flush_i8)
ON_UNIT(fnum_i4)
ON_UNIT(fgetc)
ON_UNIT(fgetc_i4_sub)
ON_UNIT(fget)
ON_UNIT(fget_i4_sub)
ON_UNIT(fputc)
ON_UNIT(fputc_i4_sub)
ON_UNIT(fput)
ON_UNIT(fput_i4_sub)
ON_UNIT(fseek_sub)
ON_UNIT(ftell)
ON_UNIT(ftell_i4_sub)
ON_UNIT(ftell_i8_sub)
ON_UNIT(isatty_l4)
ON_UNIT(iargc)
ON_UNIT(getarg_i4)
ON_UNIT(getarg_i8)
ON_UNIT(get_command_i4)
ON_UNIT(get_command_i8)
ON_UNIT(get_command_argument_i4)
ON_UNIT(get_command_argument_i8)
ON_UNIT(system)
ON_UNIT(system_sub)
ON_UNIT(irand)
ON_UNIT(srand)

// NOLINTBEGIN(bugprone-reserved-identifier)
template <SymbolName name>
static void run_command(Register command, Register wait, Register status, Register outcome,
                        Register message, Register command_bytes, Register message_bytes) {
  using Function = decltype(&run_command<name>);
  const auto call = [&] {
    reinterpret_cast<Function>(NextSymbol<name>::get())(command, wait, status, outcome, message,
                                                        command_bytes, message_bytes);
  };
  must_carry() ? on_node_zero(call) : on_private_stack(call);
}
extern "C" void _gfortran_execute_command_line_i4(Register a, Register b, Register c, Register d,
                                                  Register e, Register f, Register g) {
  run_command<"_gfortran_execute_command_line_i4">(a, b, c, d, e, f, g);
}
extern "C" void _gfortran_execute_command_line_i8(Register a, Register b, Register c, Register d,
                                                  Register e, Register f, Register g) {
  run_command<"_gfortran_execute_command_line_i8">(a, b, c, d, e, f, g);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace edgedsm::distribute
