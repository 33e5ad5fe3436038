// Atomics, fences and the thread pointer on x86-64, in AT&T syntax.
//
// The library runs an operation and leaves the word's earlier value on the stack. The instruction
// itself then runs on that copy, and so gives its registers and flags exactly what it would have.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <stdexcept>

#include "cc/toolchain/assembly.hpp"
#include "cc/toolchain/marker.hpp"
#include "cc/toolchain/x86_checks.hpp"
#include "cc/toolchain/x86_folds.hpp"
#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

using rewritten::Instruction;
using rewritten::Verb;

constexpr int red_zone = 128;
constexpr int frame = red_zone + sizeof(Instruction);
constexpr std::size_t value_at = offsetof(Instruction, value);
constexpr std::size_t expected_at = offsetof(Instruction, expected);
static_assert(offsetof(Instruction, old) == 0);
static_assert(offsetof(Instruction, bytes) == offsetof(Instruction, verb) + 1);

constexpr std::string_view suffixes = "bw l   q";
char suffix_for(int bytes) { return suffixes[bytes - 1]; }

struct Family {
  std::string_view stem;
  Verb verb;
  /// For an instruction that has no source.
  std::string_view implied{};
};

constexpr std::array families{Family{"add", Verb::add},
                              Family{"xadd", Verb::add},
                              Family{"sub", Verb::subtract},
                              Family{"inc", Verb::add, "$1"},
                              Family{"dec", Verb::add, "$-1"},
                              Family{"and", Verb::bit_and},
                              Family{"or", Verb::bit_or},
                              Family{"xor", Verb::bit_xor},
                              Family{"not", Verb::bit_xor, "$-1"},
                              Family{"xchg", Verb::exchange},
                              Family{"mov", Verb::exchange},
                              Family{"cmpxchg", Verb::compare_swap},
                              Family{"bts", Verb::set_bit},
                              Family{"btr", Verb::reset_bit},
                              Family{"btc", Verb::flip_bit}};

bool mentions(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

bool is_memory(std::string_view operand) {
  return !operand.starts_with('$') && (!operand.starts_with('%') || mentions(operand, ":"));
}

/// Zero for anything but a general register.
int register_bytes(std::string_view name) {
  if (!name.starts_with('%') || name.size() < 3 || mentions(name, "mm")) return 0;
  if (name.ends_with('l') || name.ends_with('h') || name.ends_with('b')) return 1;
  if (name[1] == 'e' || name.ends_with('d')) return 4;
  return name[1] == 'r' && !name.ends_with('w') ? 8 : 2;
}

/// An instruction in the library's terms.
struct Access {
  Verb verb;
  int bytes = 0;
  std::string_view memory{};
  /// What fills in the values before the call, and what takes the result after it.
  std::string before{};
  std::string after{};
};

/// The instruction, without its lock, on the copy.
std::string replayed(Statement statement) {
  statement.locked = false;
  std::ranges::replace_if(statement.operands, is_memory, "(%rsp)");
  return statement.text();
}

std::optional<Access> double_swap(const Statement& statement) {
  const bool wide = statement.mnemonic == "cmpxchg16b";
  if (!wide && statement.mnemonic != "cmpxchg8b") return std::nullopt;
  const int half = wide ? 8 : 4;
  // The copy is not aligned well enough for cmpxchg16b.
  return Access{
      Verb::compare_swap, 2 * half, statement.operands[0],
      fmt::format("mov %{0}bx,{1}(%rsp); mov %{0}cx,{2}(%rsp); mov %{0}ax,{3}(%rsp); "
                  "mov %{0}dx,{4}(%rsp)",
                  wide ? 'r' : 'e', value_at, value_at + half, expected_at, expected_at + half),
      wide ? fmt::format("mov (%rsp),%rax; mov 8(%rsp),%rdx; cmpq $0,{}(%rsp)", value_at)
           : replayed(statement)};
}

std::optional<Access> load(const Statement& statement) {
  const std::string_view name = statement.mnemonic;
  const bool widens = name.size() == 6 && (name.starts_with("movz") || name.starts_with("movs"));
  if (!widens && (name.size() != 4 || !name.starts_with("mov"))) return std::nullopt;
  const std::size_t size = suffixes.find(name[widens ? 4 : 3]);
  if (size == suffixes.npos) return std::nullopt;
  return Access{Verb::load, static_cast<int>(size + 1), statement.operands[0], "",
                replayed(statement)};
}

std::optional<Access> update(const Statement& statement, const Family& family, int bytes) {
  const auto& operands = statement.operands;
  if (operands.size() != (family.implied.empty() ? 2 : 1)) return std::nullopt;
  const bool memory_first = is_memory(operands[0]);
  const std::string_view source = operands.size() == 1 ? family.implied : operands[memory_first];
  if (bytes == 0) bytes = register_bytes(source);
  if (bytes == 0 || source == "%rsp" || is_memory(source)) return std::nullopt;
  Access access{family.verb, bytes, memory_first ? operands[0] : operands[1],
                fmt::format("mov{} {},{}(%rsp)", suffix_for(bytes), source, value_at),
                replayed(statement)};
  if (family.verb == Verb::compare_swap) {
    const char* accumulator = bytes == 8 ? "rax" : bytes == 4 ? "eax" : bytes == 2 ? "ax" : "al";
    access.before += fmt::format("; mov %{},{}(%rsp)", accumulator, expected_at);
  } else if (family.stem == "xchg") {
    access.after = fmt::format("mov (%rsp),{}", source);  // it would lock the copy
  } else if (family.stem.starts_with("bt")) {
    // Only a register's offset reaches beyond the word.
    if (source.starts_with('$')) {
      access.before =
          fmt::format("movq $({})&{},{}(%rsp)", source.substr(1), 8 * bytes - 1, value_at);
    }
    access.after = "btl $0,(%rsp)";
  }
  return access;
}

std::optional<Access> access_of(const Statement& statement) {
  const std::string_view name = statement.mnemonic;
  if (auto access = double_swap(statement)) return access;
  if (name.starts_with("mov") && is_memory(statement.operands[0])) return load(statement);
  for (const Family& family : families) {
    if (name == family.stem) return update(statement, family, 0);
    const std::size_t size = suffixes.find(name.back());
    if (name.substr(0, name.size() - 1) == family.stem && size != suffixes.npos) {
      return update(statement, family, static_cast<int>(size + 1));
    }
  }
  return std::nullopt;
}

/// A locked instruction that changes nothing on the stack is the usual full fence.
bool is_fence(const Statement& statement) {
  const std::string_view name = statement.mnemonic;
  const auto& operands = statement.operands;
  return name == "mfence" ||
         (statement.locked && (name.starts_with("or") || name.starts_with("add")) &&
          operands.size() == 2 && (operands[0] == "$0" || operands[0] == "$0x0") &&
          operands[1].ends_with("(%rsp)"));
}

/// Code for a shared library calls `__tls_get_addr`. The linker of an executable puts a use of the
/// real thread pointer in place of that call and the instruction before it, so nothing may come
/// between.
std::optional<std::string> with_thread_pointer(Statement statement) {
  const std::string text = statement.text();
  if (mentions(text, "@tlsgd(") || mentions(text, "@tlsld("))
    return fmt::format("{}; {}", x86_marker, text);
  if (statement.mnemonic.starts_with("call") && mentions(text, "__tls_get_addr@"))
    return text + "; mov %rax,%rdi; call *edgedsm_shared_thread_local@GOTPCREL(%rip)";
  for (std::string_view& operand : statement.operands) {
    if (operand == "%fs:0" || operand == "%fs:0x0") {
      operand = "%fs:edgedsm_thread_pointer@tpoff";
      return fmt::format("{}; {}", x86_marker, statement.text());
    }
  }
  return std::nullopt;
}

class X86 final : public Dialect {
 public:
  // Saving the wide registers is slow, and only a file with AVX instructions can have them live.
  explicit X86(std::string_view source)
      : entry_(mentions(source, "\tv") || mentions(source, "%ymm") || mentions(source, "%zmm") ||
                       mentions(source, "%k")
                   ? "edgedsm_instruction_wide"
                   : "edgedsm_instruction") {}

  std::string_view comment() const override { return "#"; }
  std::string blockage() const override { return either("", call({Verb::fence})); }

  std::optional<std::string> replace(const Statement& statement) const override {
    if (is_fence(statement)) return either(statement.text(), call({Verb::flush}));
    const bool atomic =
        statement.locked || statement.atomic || statement.mnemonic.starts_with("xchg");
    if (!atomic || std::ranges::none_of(statement.operands, is_memory)) {
      return with_thread_pointer(statement);
    }
    const std::optional<Access> access = access_of(statement);
    if (access && !mentions(access->memory, ":") && !mentions(statement.text(), "\\")) {
      return either(statement.text(), call(*access));
    }
    if (!statement.atomic) return std::nullopt;
    throw std::invalid_argument(
        fmt::format("--distribute cannot carry the atomic instruction '{}'", statement.text()));
  }

  std::optional<std::string> combine(const Statement& statement,
                                     const Sequel& sequel) const override {
    return with_x86_fold(statement, sequel);
  }

  std::optional<std::string> checked(const Statement& statement,
                                     const VolatileUse& use) const override {
    return with_x86_checks(statement, use);
  }

 private:
  /// The library sets `edgedsm_alone` in a job of one node. The test leaves the flags as they are.
  static std::string either(const std::string& plain, const std::string& distributed) {
    const std::string restore = fmt::format("pop %rcx; lea {}(%rsp),%rsp", red_zone);
    return fmt::format(
        "lea -{0}(%rsp),%rsp; push %rcx; mov edgedsm_alone@GOTPCREL(%rip),%rcx; "
        "movzbl (%rcx),%ecx; jrcxz 73301f; {2}; {1}; {3}; jmp 73302f; 73301: {2}; {4}; 73302:",
        red_zone, x86_marker, restore, plain, distributed);
  }

  std::string call(const Access& access) const {
    std::string text = fmt::format("lea -{}(%rsp),%rsp; {}; ", frame, access.before);
    if (!access.memory.empty()) {
      const int moved = mentions(access.memory, "%rsp") ? frame + 8 : 0;
      text +=
          fmt::format("push %rax; lea {},%rax; lea {}(%rax),%rax; mov %rax,{}(%rsp); pop %rax; ",
                      access.memory, moved, offsetof(Instruction, address) + 8);
    }
    return text + fmt::format("movw ${},{}(%rsp); call *{}@GOTPCREL(%rip); {}; lea {}(%rsp),%rsp",
                              access.bytes << 8 | static_cast<int>(access.verb),
                              offsetof(Instruction, verb), entry_, access.after, frame);
  }

  std::string_view entry_;
};

}  // namespace

std::unique_ptr<Dialect> x86_dialect(std::string_view source) {
  return std::make_unique<X86>(source);
}

}  // namespace edgedsm::toolchain
