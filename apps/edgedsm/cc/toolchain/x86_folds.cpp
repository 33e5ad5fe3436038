// The instructions between the two calls run twice. The first run has a move in place of the
// arithmetic, and so hands the other operand to the library. The second has the word's true earlier
// value, and leaves the registers and the stack as the program's own code would have.
#include "cc/toolchain/x86_folds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <map>
#include <set>

#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

using rewritten::Arithmetic;

constexpr std::array<std::pair<std::string_view, Arithmetic>, 5> arithmetic_stems{
    {{"add", Arithmetic::add},
     {"sub", Arithmetic::subtract},
     {"mul", Arithmetic::multiply},
     {"max", Arithmetic::maximum},
     {"min", Arithmetic::minimum}}};

/// The bytes of the word, if the statement calls libatomic's function of that name. Otherwise zero.
int bytes_if_calls(const Statement& statement, std::string_view name) {
  if (!statement.mnemonic.starts_with("call") || statement.operands.size() != 1) return 0;
  std::string_view target = statement.operands[0];
  target = target.substr(0, target.find('@')).substr(target.starts_with('*') ? 1 : 0);
  for (const int bytes : {4, 8}) {
    if (target == fmt::format("__atomic_{}_{}", name, bytes)) return bytes;
  }
  return 0;
}

/// Follows values through straight-line code, from the load's return to the compare-and-swap.
class Flow {
 public:
  Flow(int bytes, std::string_view frame_register) : bytes_(bytes), frame_(frame_register) {
    values_["%rax"] = {std::string(loaded), bytes};
  }

  /// Returns false for an instruction that is not understood.
  bool add(const Statement& statement);
  /// Empty unless the code has computed the new value in one step, and can run twice.
  std::optional<std::string> replacement() const;

 private:
  static constexpr std::string_view loaded = "loaded";
  static constexpr std::string_view result = "result";

  struct Value {
    /// One of the two above, the place that held it at the start, or empty for any other.
    std::string name;
    /// So many of its low bytes are here.
    int bytes = 8;
  };

  /// One name for all widths of a register. Empty for memory that other threads may use, and for
  /// the registers that the replacement needs.
  std::string place_of(std::string_view operand) const;
  std::optional<Value> read(std::string_view operand, int bytes);
  bool write(std::string_view operand, const Value& value, int bytes);
  bool holds(const Value& value, std::string_view name) const {
    return value.name == name && value.bytes >= bytes_;
  }
  bool add_arithmetic(const Statement& statement, Arithmetic arithmetic);
  void note_width(const std::string& place, int bytes);
  bool can_run_twice() const;

  int bytes_;
  std::string_view frame_;
  std::map<std::string, Value> values_;
  /// The places that are read before they are written, and those that are changed.
  std::set<std::string> inputs_;
  std::set<std::string> outputs_;
  /// The widest access to each slot of the frame, by its offset.
  std::map<int, int> slot_bytes_;
  std::optional<rewritten::Fold> fold_;
  std::string first_run_;
  std::string second_run_;
};

std::string Flow::place_of(std::string_view operand) const {
  std::string place(operand);
  if (operand.starts_with("%xmm") && !operand.ends_with('}')) return place;
  if (operand.starts_with("%e")) place[1] = 'r';
  if (operand.starts_with("%r") && std::isdigit(operand[2]) != 0 && operand.ends_with('d'))
    place.pop_back();
  constexpr std::array registers{"%rax", "%rbx", "%rcx", "%rdx", "%rsi", "%rdi",
                                 "%rbp", "%r8",  "%r12", "%r13", "%r14", "%r15"};
  if (std::ranges::count(registers, place) != 0) return place != frame_ ? place : "";
  const std::string_view base =
      operand.substr(std::min(operand.size(), operand.find_first_not_of("-0123456789")));
  return base == fmt::format("({})", frame_) ? place : "";
}

std::optional<Flow::Value> Flow::read(std::string_view operand, int bytes) {
  const bool is_constant = operand.starts_with('$') || operand.ends_with("@GOTPCREL(%rip)") ||
                           (operand.starts_with(".LC") && operand.ends_with("(%rip)"));
  if (is_constant) return Value{};
  const std::string place = place_of(operand);
  if (place.empty()) return std::nullopt;
  if (!values_.contains(place)) inputs_.insert(place);
  note_width(place, bytes);
  return values_.try_emplace(place, Value{place}).first->second;
}

bool Flow::write(std::string_view operand, const Value& value, int bytes) {
  const std::string place = place_of(operand);
  if (place.empty()) return false;
  // To store a slot's own bytes again leaves it as it was.
  const bool is_slot = !place.starts_with('%');
  if (is_slot && value.name == place && value.bytes >= bytes && values_[place].name == place)
    return true;
  values_[place] = {value.name, std::min(value.bytes, bytes)};
  outputs_.insert(place);
  note_width(place, bytes);
  return true;
}

bool Flow::add(const Statement& statement) {
  const auto& operands = statement.operands;
  if (statement.locked || operands.size() < 2) return false;
  const std::string_view name =
      std::string_view(statement.mnemonic).substr(statement.mnemonic.starts_with('v') ? 1 : 0);
  second_run_ += statement.text() + "; ";
  for (const auto& [stem, arithmetic] : arithmetic_stems) {
    if (name == fmt::format("{}s{}", stem, bytes_ == 8 ? 'd' : 's'))
      return add_arithmetic(statement, arithmetic);
  }
  first_run_ += statement.text() + "; ";
  if (name == "xorl") return operands[0] == operands[1] && write(operands[1], {}, 8);
  if (name == "leaq") {
    const bool is_fixed = operands[0].ends_with("(%rip)") || operands[0].ends_with("(%rsp)") ||
                          !place_of(operands[0]).empty();
    return is_fixed && write(operands[1], {}, 8);
  }
  // A move between vector registers has a second source, for the bytes above the number.
  const bool is_narrow = name == "movl" || name == "movd" || name == "movss";
  const bool is_whole = (name == "movapd" || name == "movaps") && operands[0].starts_with('%') &&
                        operands[1].starts_with('%');
  if (!is_narrow && !is_whole && name != "movq" && name != "movsd") return false;
  const std::optional<Value> value = read(operands[0], is_narrow ? 4 : 8);
  return value && write(operands.back(), *value, is_narrow ? 4 : 8);
}

bool Flow::add_arithmetic(const Statement& statement, Arithmetic arithmetic) {
  const auto& operands = statement.operands;
  const std::optional<Value> right = read(operands[0], bytes_);
  const std::optional<Value> left = read(operands[1], bytes_);
  if (fold_ || !left || !right) return false;
  const bool is_reversed = holds(*right, loaded);
  if (!holds(is_reversed ? *right : *left, loaded) || (is_reversed ? left : right)->name == loaded)
    return false;
  fold_ = {arithmetic, is_reversed};
  const std::string_view other = operands[is_reversed ? 1 : 0];
  const char* const move = other.starts_with('%') ? "movaps" : bytes_ == 8 ? "movsd" : "movss";
  first_run_ +=
      fmt::format("{}{} {}, {}; ", operands.size() == 3 ? "v" : "", move, other, operands.back());
  return write(operands.back(), {std::string(result)}, bytes_);
}

void Flow::note_width(const std::string& place, int bytes) {
  if (place.starts_with('%')) return;
  int offset = 0;
  std::from_chars(place.data(), place.data() + place.size(), offset);
  slot_bytes_[offset] = std::max(slot_bytes_[offset], bytes);
}

bool Flow::can_run_twice() const {
  const auto overlap = [](const auto& slot, const auto& next) {
    return slot.first + slot.second > next.first;
  };
  return std::ranges::adjacent_find(slot_bytes_, overlap) == slot_bytes_.end() &&
         std::ranges::none_of(outputs_, [&](const auto& place) { return inputs_.contains(place); });
}

std::optional<std::string> Flow::replacement() const {
  // The compare-and-swap must expect the loaded value, and only the run shows which slot it reads.
  std::string checks;
  for (const auto& [place, value] : values_) {
    if (!place.starts_with('%') && holds(value, loaded))
      checks += fmt::format("lea {},%r8; cmp %r8,%rsi; je 73305f; ", place);
  }
  const auto name_in = [&](const char* place) {
    return values_.contains(place) ? values_.at(place).name : "";
  };
  // The first run has neither of these two values.
  for (const char* const argument : {"%rdi", "%rsi", "%rcx"}) {
    if (name_in(argument) == loaded || name_in(argument) == result) return std::nullopt;
  }
  if (name_in("%rdx") != result || !holds(values_.at("%rdx"), result) || checks.empty() ||
      !can_run_twice())
    return std::nullopt;
  // The program's own code is still there, for the cases that the library leaves to it.
  return fmt::format(
      "mov %rdi,%r9; mov %esi,%r10d; {}{}inc %r10; 73305: mov %r10,%rsi; mov ${},%r8d; "
      "call *edgedsm_fold_{}@GOTPCREL(%rip); test %edx,%edx; jz 73304f; "
      "{}mov $1,%eax; jmp 73303f; 73304:",
      first_run_, checks, fold_->code(), bytes_, second_run_);
}

}  // namespace

std::optional<std::string> with_x86_fold(const Statement& statement, const Sequel& sequel) {
  if (bytes_if_calls(statement, "compare_exchange") != 0) return statement.text() + "; 73303:";
  const int bytes = bytes_if_calls(statement, "load");
  if (bytes == 0) return std::nullopt;
  Flow flow(bytes, sequel.has_frame_pointer ? "%rbp" : "%rsp");
  for (const Statement& next : sequel.statements()) {
    if (bytes_if_calls(next, "compare_exchange") == bytes) return flow.replacement();
    if (!flow.add(next)) break;
  }
  return std::nullopt;
}

}  // namespace edgedsm::toolchain
