#include "io/variables.hpp"

#include <error.h>
#include <regex.h>
#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <cstring>
#include <ctime>
#include <mutex>

#include "core/errands.hpp"
#include "io/carry.hpp"
#include "io/environment.hpp"
#include "io/shared_cells.hpp"
#include "io/streams.hpp"

namespace edgedsm::distribute {
namespace {

using Cell = decltype(SharedCells::variables)::value_type;

struct Variable {
  enum class Holds : std::uint8_t {
    /// A number, or a pointer that is the program's.
    value,
    /// Pointers to strings, which may be the C library's.
    texts,
    /// Something that has its own code below.
    other,
  };

  /// Its name and any others that it has, each with a blank on both sides.
  std::string_view names;
  void* own;
  std::size_t bytes;
  Holds holds;
};

#define VARIABLE(holds, name, ...) \
  Variable { " " #name " " __VA_ARGS__ " ", &(name), sizeof(name), Variable::Holds::holds }
// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion)
constexpr std::array variables{VARIABLE(other, stdin),
                               VARIABLE(other, stdout),
                               VARIABLE(other, stderr),
                               VARIABLE(other, environ, "__environ _environ"),
                               VARIABLE(other, signgam, "__signgam"),
                               VARIABLE(other, error_print_progname),
                               VARIABLE(value, error_message_count),
                               VARIABLE(value, error_one_per_line),
                               VARIABLE(value, optarg),
                               VARIABLE(value, optind),
                               VARIABLE(value, opterr),
                               VARIABLE(value, optopt),
                               VARIABLE(value, timezone, "__timezone"),
                               VARIABLE(value, daylight, "__daylight"),
                               VARIABLE(value, getdate_err),
                               VARIABLE(value, re_syntax_options),
                               VARIABLE(texts, tzname, "__tzname"),
                               VARIABLE(texts, program_invocation_name, "__progname_full"),
                               VARIABLE(texts, program_invocation_short_name, "__progname")};
// NOLINTEND(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion)
static_assert(variables.size() <= std::tuple_size_v<decltype(SharedCells::variables)>);

constexpr std::size_t index_of(std::string_view name) {
  for (std::size_t at = 0; at < variables.size(); ++at) {
    const std::string_view names = variables[at].names;
    for (std::size_t place = 1; (place = names.find(name, place)) != std::string_view::npos;
         ++place) {
      if (names[place - 1] == ' ' && names[place + name.size()] == ' ') return at;
    }
  }
  return variables.size();
}

template <class T, SymbolName name>
T& cell() {
  constexpr std::size_t at = index_of(name.text);
  return *reinterpret_cast<T*>(std::get<at>(edgedsm_shared_cells.variables).data());
}

Cell value_at(const void* address, const Variable& variable) {
  Cell value{};
  std::memcpy(value.data(), address, variable.bytes);
  return value;
}

/// On node 0: both views of each variable when they were last made to agree. Only a change is
/// copied, so a call does not write the cells of variables that it has nothing to do with.
struct Agreed {
  Cell own;
  Cell shared;
};
constinit std::array<Agreed, variables.size()> agreed{};
constinit std::mutex agreed_mutex;

void publish(std::size_t at) {
  const Variable& variable = variables[at];
  Cell value = agreed[at].own = value_at(variable.own, variable);
  if (variable.holds == Variable::Holds::texts) {
    for (Register& text : value)
      text = reinterpret_cast<Register>(lasting_copy(pointer_in<char>(text)));
  }
  agreed[at].shared = value;
  std::memcpy(edgedsm_shared_cells.variables[at].data(), value.data(), variable.bytes);
}

void adopt(std::size_t at) {
  const Variable& variable = variables[at];
  Cell value = value_at(edgedsm_shared_cells.variables[at].data(), variable);
  if (value == agreed[at].shared) return;
  agreed[at].shared = value;
  if (variable.holds == Variable::Holds::texts) {
    for (Register& text : value)
      text = reinterpret_cast<Register>(private_copy(pointer_in<char>(text)));
  }
  agreed[at].own = value;
  std::memcpy(variable.own, value.data(), variable.bytes);
}

const BeforeThread fill_cells([] {
  static constinit bool filled = false;  // `main` is the first
  if (this_node.nodes == 1 || this_node.number != 0 || std::exchange(filled, true)) return;
  for (std::size_t at = 0; at < variables.size(); ++at) publish(at);
  program_environ() = shared_environment();
});

FILE* const own_stderr = stderr;

void print_program_name() { call_program(cell<void*, "error_print_progname">(), {}); }

constinit bool program_reads_sign = false;

/// `lgamma` and its kin run on the caller's node, where they leave a sign.
template <class Number>
[[gnu::noinline]] Number leaving_sign(Number (*function)(Number), Number number) {
  const Number result = function(number);
  if (must_carry() && cell<int, "signgam">() != signgam) cell<int, "signgam">() = signgam;
  return result;
}

}  // namespace

void* cell_for_import(std::string_view name) {
  const std::size_t at = index_of(name);
  if (at == variables.size()) return nullptr;
  if (at == index_of("signgam")) program_reads_sign = true;
  return edgedsm_shared_cells.variables[at].data();
}

FILE* program_stdin() { return must_carry() ? cell<FILE*, "stdin">() : stdin; }
FILE* program_stdout() { return must_carry() ? cell<FILE*, "stdout">() : stdout; }
char**& program_environ() { return cell<char**, "environ">(); }

ProgramsVariables::ProgramsVariables() {
  const int error = errno;
  adopt_environment();
  const std::scoped_lock lock(agreed_mutex);
  for (std::size_t at = 0; at < variables.size(); ++at) {
    if (variables[at].holds != Variable::Holds::other) adopt(at);
  }
  const bool names_itself = cell<void*, "error_print_progname">() != nullptr;
  error_print_progname = names_itself ? print_program_name : nullptr;
  // The program may close its stream once it has stopped using it, so this one is put back.
  FILE* const chosen = stream_of(cell<FILE*, "stderr">());
  lends_stderr_ = chosen != own_stderr;
  if (lends_stderr_) stderr = chosen;
  errno = error;
}

ProgramsVariables::~ProgramsVariables() {
  const int error = errno;
  const std::scoped_lock lock(agreed_mutex);
  if (lends_stderr_) stderr = own_stderr;
  for (std::size_t at = 0; at < variables.size(); ++at) {
    const Variable& variable = variables[at];
    if (variable.holds != Variable::Holds::other &&
        value_at(variable.own, variable) != agreed[at].own)
      publish(at);
  }
  errno = error;
}

#define LEAVES_SIGN(type, name)                                                \
  extern "C" type stand_in_##name(type number) __asm__(#name);                 \
  type stand_in_##name(type number) {                                          \
    return program_reads_sign ? leaving_sign<type>(EDGEDSM_NEXT(name), number) \
                              : EDGEDSM_NEXT(name)(number);                    \
  }
LEAVES_SIGN(float, lgammaf)
LEAVES_SIGN(double, lgamma)
LEAVES_SIGN(long double, lgammal)
LEAVES_SIGN(float, gammaf)
LEAVES_SIGN(double, gamma)
LEAVES_SIGN(long double, gammal)

}  // namespace edgedsm::distribute
