// Rewrites the text of GNU assembly, one instruction at a time.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace edgedsm::toolchain {

struct Statement {
  /// In lower case, and without a `lock` prefix.
  std::string mnemonic;
  std::vector<std::string_view> operands;
  bool locked = false;
  /// The compiler's annotation says that its access is atomic, though it may be a plain move.
  bool atomic = false;
  /// It is in Intel's syntax, which this directive has chosen. Otherwise it is empty.
  std::string_view intel{};

  std::string text() const;
};

/// What an instruction does to a `volatile` object.
struct VolatileUse {
  bool loads = false;
  bool stores = false;
  /// How many such instructions the file has before this one.
  std::size_t number = 0;
  /// The size and the alignment of the access.
  std::size_t bytes = 1;
  std::size_t alignment = 1;
  /// Its function may have been compiled to keep values below the stack pointer.
  bool has_red_zone = false;
  /// The rest of the file, from the compiler's annotation of the instruction on.
  std::string_view source;

  /// Which of the thread's checked ranges it uses. The accesses of a loop get different ones.
  std::size_t range() const;
  /// Where the access's other words begin, counted from its start.
  std::vector<std::ptrdiff_t> further_words() const;
};

/// The code that follows an instruction.
struct Sequel {
  /// The rest of the file, from the next line on.
  std::string_view source;
  std::string_view comment;
  /// The function addresses its stack frame by a register other than the stack pointer.
  bool has_frame_pointer = false;

  /// The compiler's next instructions, up to a call. They end sooner at inline assembly, at a
  /// `volatile` or atomic access, and at any directive that could change their meaning.
  std::vector<Statement> statements() const;
};

/// What differs between processors. A replacement is one line, with `;` between its statements.
class Dialect {
 public:
  virtual ~Dialect() = default;

  /// What begins a comment that runs to the end of the line.
  virtual std::string_view comment() const = 0;
  /// Empty for an instruction that stays. Throws for one that is sure to go wrong.
  virtual std::optional<std::string> replace(const Statement& statement) const = 0;
  /// The same, for an instruction that only counts together with those that follow it.
  virtual std::optional<std::string> combine(const Statement& /*statement*/,
                                             const Sequel& /*sequel*/) const {
    return std::nullopt;
  }
  /// For a place where the compiler has kept itself from reordering, and left no instruction.
  virtual std::string blockage() const = 0;
  /// The instruction between the checks of its rights. Empty if it has no operand in memory.
  virtual std::optional<std::string> checked(const Statement& statement,
                                             const VolatileUse& use) const = 0;
  /// Mends what the compiler has based on the code's length before the replacements.
  virtual std::string allow_for_growth(std::string rewritten) const { return rewritten; }
};

/// `source` is the whole text that will be rewritten.
std::unique_ptr<Dialect> x86_dialect(std::string_view source);
std::unique_ptr<Dialect> aarch64_dialect(std::string_view source);

/// A program that is built without `--distribute` has only its flags rewritten.
enum class Scope : bool { everything, flags };

/// Lines keep their numbers. An atomic instruction that is not understood stays, for the linker to
/// refuse.
std::string rewrite(std::string_view source, const Dialect& dialect,
                    Scope scope = Scope::everything);

}  // namespace edgedsm::toolchain
