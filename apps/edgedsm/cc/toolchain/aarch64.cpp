// Atomics, fences and the thread pointer on AArch64. Calls of GCC's outline atomics stay: the
// library defines those functions.
#include <fmt/core.h>

#include <array>
#include <cstddef>
#include <stdexcept>

#include "cc/toolchain/aarch64_distances.hpp"
#include "cc/toolchain/assembly.hpp"
#include "cc/toolchain/marker.hpp"
#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

using rewritten::Instruction;
using rewritten::Verb;

/// The call's two registers are saved above the instruction.
constexpr std::size_t saved_at = sizeof(Instruction);
constexpr std::size_t frame = saved_at + 16;
static_assert(frame % 16 == 0);

/// Which operand plays each part, or `none`. The last one is the memory.
struct Form {
  static constexpr int none = -1;

  std::string_view stem;
  Verb verb;
  int value;
  int old;
  int expected = none;
  /// It is atomic only if the compiler says so.
  bool plain = false;
};

constexpr int none = Form::none;
constexpr std::array forms{Form{"ldadd", Verb::add, 0, 1},
                           Form{"stadd", Verb::add, 0, none},
                           Form{"ldclr", Verb::clear, 0, 1},
                           Form{"stclr", Verb::clear, 0, none},
                           Form{"ldeor", Verb::bit_xor, 0, 1},
                           Form{"steor", Verb::bit_xor, 0, none},
                           Form{"ldset", Verb::bit_or, 0, 1},
                           Form{"stset", Verb::bit_or, 0, none},
                           Form{"swp", Verb::exchange, 0, 1},
                           Form{"cas", Verb::compare_swap, 1, 0, 0},
                           Form{"ldar", Verb::load, none, 0},
                           Form{"ldapr", Verb::load, none, 0},
                           Form{"ldapur", Verb::load, none, 0},
                           Form{"stlr", Verb::exchange, 0, none},
                           Form{"stlur", Verb::exchange, 0, none},
                           Form{"ldr", Verb::load, none, 0, none, true},
                           Form{"str", Verb::exchange, 0, none, none, true}};

/// The width that follows the letters of the order; zero if the instruction is of another form.
int bytes_of(const Statement& statement, const Form& form) {
  std::string_view rest = statement.mnemonic;
  if (!rest.starts_with(form.stem) || (form.plain && !statement.atomic)) return 0;
  rest.remove_prefix(form.stem.size());
  for (const char order : {'a', 'l'}) {
    if (rest.starts_with(order)) rest.remove_prefix(1);
  }
  if (rest.empty()) return statement.operands[0].starts_with('x') ? 8 : 4;
  return rest == "b" ? 1 : rest == "h" ? 2 : 0;
}

/// Puts the address of `[base]` or `[base, offset]` in x16. Empty for any other mode.
std::string address_of(std::string_view memory) {
  if (!memory.starts_with('[') || !memory.ends_with(']')) return {};
  memory = memory.substr(1, memory.size() - 2);
  const std::size_t comma = memory.find(',');
  const std::string_view base = memory.substr(0, comma);
  std::string text = fmt::format("add x16, {}, {}", base, base == "sp" ? frame : 0);
  if (comma == memory.npos) return text;
  const std::string_view offset = memory.substr(comma + 1);
  if (offset.find_first_not_of(" #-0123456789") != offset.npos) return {};
  return text + fmt::format("; add x16, x16, {}", offset);
}

class Aarch64 final : public Dialect {
 public:
  explicit Aarch64(std::string_view source)
      : scalable_(source.find("\tptrue\t") != source.npos ||
                  source.find("\twhilelo\t") != source.npos) {}

  std::string_view comment() const override { return "//"; }
  /// Every fence has an instruction here.
  std::string blockage() const override { return {}; }

  std::string allow_for_growth(std::string rewritten) const override {
    return widen_aarch64_distances(rewritten);
  }

  std::optional<std::string> replace(const Statement& statement) const override {
    const auto& operands = statement.operands;
    if (statement.mnemonic == "dmb" && operands.size() == 1) {
      return call(operands[0].ends_with("ld") ? Verb::fence : Verb::flush, 0, "", "");
    }
    if (operands.size() < 2) return std::nullopt;
    if (statement.mnemonic == "mrs" && operands[1] == "tpidr_el0") {
      return fmt::format(
          "{0}; {1}; add {2}, {2}, #:tprel_hi12:{3}, lsl #12; add {2}, {2}, #:tprel_lo12_nc:{3}; "
          "ldr {2}, [{2}]",
          aarch64_marker, statement.text(), operands[0], "edgedsm_thread_pointer");
    }
    for (const Form& form : forms) {
      if (const int bytes = bytes_of(statement, form)) return access(statement, form, bytes);
    }
    return std::nullopt;
  }

 private:
  std::optional<std::string> access(const Statement& statement, const Form& form, int bytes) const {
    const auto& operands = statement.operands;
    const std::string address = address_of(operands.back());
    if (address.empty() && !form.plain) return std::nullopt;
    if (address.empty()) {
      throw std::invalid_argument(
          fmt::format("--distribute cannot carry the atomic instruction '{}'", statement.text()));
    }
    const auto move = [&](std::string_view verb, int operand, std::size_t at) {
      return operand == none ? "" : fmt::format("{} {}, [sp, {}]; ", verb, operands[operand], at);
    };
    return call(form.verb, bytes,
                fmt::format("{}{}{}; str x16, [sp, {}]; ",
                            move("str", form.value, offsetof(Instruction, value)),
                            move("str", form.expected, offsetof(Instruction, expected)), address,
                            offsetof(Instruction, address)),
                move("ldr", form.old, offsetof(Instruction, old)));
  }

  std::string call(Verb verb, int bytes, std::string_view before, std::string_view after) const {
    if (scalable_) {
      throw std::invalid_argument(
          "--distribute cannot keep SVE registers across a fence or an atomic instruction: add "
          "+nosve to -march or -mcpu");
    }
    return fmt::format(
        "sub sp, sp, {0}; stp x16, x30, [sp, {1}]; {2}mov w16, {3}; strh w16, [sp, {4}]; "
        "adrp x16, :got:{5}; ldr x16, [x16, :got_lo12:{5}]; blr x16; ldp x16, x30, [sp, {1}]; "
        "{6}add sp, sp, {0}",
        frame, saved_at, before, bytes << 8 | static_cast<int>(verb), offsetof(Instruction, verb),
        "edgedsm_instruction", after);
  }

  bool scalable_;
};

}  // namespace

std::unique_ptr<Dialect> aarch64_dialect(std::string_view source) {
  return std::make_unique<Aarch64>(source);
}

}  // namespace edgedsm::toolchain
