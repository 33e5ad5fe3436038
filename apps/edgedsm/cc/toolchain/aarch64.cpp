// Atomics, fences, `volatile` and thread-locals on AArch64. Calls of GCC's outline atomics stay:
// the library defines those functions.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstddef>
#include <stdexcept>

#include "cc/toolchain/aarch64_distances.hpp"
#include "cc/toolchain/assembly.hpp"
#include "cc/toolchain/marker.hpp"
#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

using rewritten::Check;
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

/// Puts in x16 the address of an operand such as `[x1, 8]` or `[x1, w2, sxtw 3]`, as it was before
/// `frame_bytes` were taken from the stack pointer.
std::string address_of(std::string_view memory, std::size_t frame_bytes) {
  memory = memory.substr(1, memory.find(']') - 1);
  const std::size_t comma = memory.find(',');
  const std::string_view base = memory.substr(0, comma);
  const std::string_view index = comma == memory.npos ? "0" : memory.substr(comma + 1);
  const std::string_view digits =
      index.substr(std::min(index.size(), index.find_first_not_of(" #")));
  int offset = 0;
  const bool is_number = std::from_chars(digits.begin(), digits.end(), offset).ptr == digits.end();
  // An offset can have 16 bits, and `add` takes 12 at a time.
  std::string text =
      is_number && offset >= 4096
          ? fmt::format("add x16, {}, {}; add x16, x16, {}", base, offset % 4096,
                        offset / 4096 * 4096)
          : fmt::format("add x16, {}, {}", base, index.substr(index.starts_with(' ')));
  return base == "sp" ? fmt::format("{}; add x16, x16, {}", text, frame_bytes) : text;
}

/// The caller has saved x16 and x30.
std::string call_of(std::string_view function) {
  return fmt::format("adrp x16, :got:{0}; ldr x16, [x16, :got_lo12:{0}]; blr x16", function);
}

/// A check between an exclusive load and its store would make the store fail for ever, and the
/// other atomic instructions are no flag's loads and stores.
bool is_load_or_store(std::string_view mnemonic) {
  constexpr std::array stems{"ldr", "ldur", "ldp", "ldar", "ldapr", "ldapur", "ld1",
                             "str", "stur", "stp", "stlr", "stlur", "st1"};
  return std::ranges::any_of(stems, [&](const char* stem) { return mnemonic.starts_with(stem); });
}

class Aarch64 final : public Dialect {
 public:
  explicit Aarch64(std::string_view source)
      : scalable_(source.find("+sve") != source.npos || source.find(".arch armv9") != source.npos) {
  }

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
    // Code for a shared library calls `__tls_get_addr`. The linker of an executable puts a use of
    // the real thread pointer in place of that call, the two instructions before it and the `nop`
    // after it, so nothing may come between.
    if (statement.mnemonic == "bl" && operands.size() == 1 && operands[0] == "__tls_get_addr")
      return "bl __tls_get_addr; nop; bl edgedsm_shared_thread_local";
    if (operands.size() < 2) return std::nullopt;
    if (operands[1].starts_with(":tlsgd:"))
      return fmt::format("{}; {}", aarch64_marker, statement.text());
    if (statement.mnemonic == "mrs" && operands[1] == "tpidr_el0") {
      return fmt::format(
          "{0}; {1}; add {2}, {2}, #:tprel_hi12:{3}, lsl #12; add {2}, {2}, #:tprel_lo12_nc:{3}; "
          "ldr {2}, [{2}]",
          aarch64_marker, statement.text(), operands[0], "edgedsm_thread_pointer");
    }
    if (statement.mnemonic.starts_with("casp") && operands.size() == 5) return swap_pair(operands);
    for (const Form& form : forms) {
      if (const int bytes = bytes_of(statement, form)) return access(statement, form, bytes);
    }
    return std::nullopt;
  }

  /// The checks' conventions are in dsm/runtime/right_checks.hpp.
  std::optional<std::string> checked(const Statement& statement,
                                     const VolatileUse& use) const override {
    const auto memory = std::ranges::find_if(
        statement.operands, [](std::string_view operand) { return operand.starts_with('['); });
    if (memory == statement.operands.end() || !is_load_or_store(statement.mnemonic) ||
        memory->find("mul vl") != memory->npos)
      return std::nullopt;
    constexpr std::size_t bytes = 32;
    const std::string save = "stp x16, x30, [sp, 16]";
    const auto needs = use.stores ? Check::Needs::store : Check::Needs::load;
    const std::string enter =
        fmt::format("sub sp, sp, {}; {}; {}; str x16, [sp]; mov w16, {}; strh w16, [sp, {}]", bytes,
                    save, address_of(*memory, bytes),
                    use.range() << 8 | static_cast<std::size_t>(needs), offsetof(Check, needs));
    const auto move_address = [](std::ptrdiff_t by) {
      return fmt::format("; ldr x16, [sp]; add x16, x16, {}; str x16, [sp]", by);
    };
    const std::string check = call_of("edgedsm_check");
    std::string checks = check;
    for (const std::ptrdiff_t offset : use.further_words())
      checks += fmt::format("{}; {}{}", move_address(offset), check, move_address(-offset));
    checks += "; ldp x16, x30, [sp, 16]";
    const std::string leave = fmt::format("add sp, sp, {}", bytes);
    // The instruction may change its own base, so the address stays on the stack for the second
    // check. But one that uses the stack pointer needs that as it was.
    if (!memory->starts_with("[sp")) {
      return fmt::format("{0}; {1}; {2}; {3}; {1}; {4}", enter, checks, statement.text(), save,
                         leave);
    }
    return fmt::format("{0}; {1}; {2}; {3}; {0}; {1}; {2}", enter, checks, leave, statement.text());
  }

 private:
  std::optional<std::string> access(const Statement& statement, const Form& form, int bytes) const {
    const auto& operands = statement.operands;
    const bool moves_base = !operands.back().starts_with('[') || operands.back().ends_with('!');
    if (moves_base && !form.plain) return std::nullopt;
    if (moves_base) {
      throw std::invalid_argument(
          fmt::format("--distribute cannot carry the atomic instruction '{}'", statement.text()));
    }
    const auto move = [&](std::string_view verb, int operand, std::size_t at) {
      return operand == none ? "" : fmt::format("{} {}, [sp, {}]; ", verb, operands[operand], at);
    };
    return call(form.verb, bytes,
                fmt::format("{}{}{}; str x16, [sp, {}]; ",
                            move("str", form.value, offsetof(Instruction, value)),
                            move("str", form.expected, offsetof(Instruction, expected)),
                            address_of(operands.back(), frame), offsetof(Instruction, address)),
                move("ldr", form.old, offsetof(Instruction, old)));
  }

  /// The first two registers hold what is expected, and get what was found.
  std::string swap_pair(const std::vector<std::string_view>& operands) const {
    const auto move = [&](std::string_view verb, std::size_t first, std::size_t at) {
      return fmt::format("{} {}, {}, [sp, {}]; ", verb, operands[first], operands[first + 1], at);
    };
    return call(
        Verb::compare_swap, operands[0].starts_with('x') ? 16 : 8,
        fmt::format("{}{}{}; str x16, [sp, {}]; ", move("stp", 0, offsetof(Instruction, expected)),
                    move("stp", 2, offsetof(Instruction, value)), address_of(operands[4], frame),
                    offsetof(Instruction, address)),
        move("ldp", 0, offsetof(Instruction, old)));
  }

  std::string call(Verb verb, int bytes, std::string_view before, std::string_view after) const {
    return fmt::format(
        "sub sp, sp, {0}; stp x16, x30, [sp, {1}]; {2}mov w16, {3}; strh w16, [sp, {4}]; {5}; "
        "ldp x16, x30, [sp, {1}]; {6}add sp, sp, {0}",
        frame, saved_at, before, bytes << 8 | static_cast<int>(verb), offsetof(Instruction, verb),
        call_of(scalable_ ? "edgedsm_instruction_wide" : "edgedsm_instruction"), after);
  }

  bool scalable_;
};

}  // namespace

std::unique_ptr<Dialect> aarch64_dialect(std::string_view source) {
  return std::make_unique<Aarch64>(source);
}

}  // namespace edgedsm::toolchain
