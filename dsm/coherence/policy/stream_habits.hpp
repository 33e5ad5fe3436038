// What the streams that one instruction begins have been like.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

/// A loop that is run again on other data makes a stream of the same shape from another address. A
/// stream's first fault names the loop, by its instruction.
class StreamHabits {
 public:
  struct Key {
    std::uintptr_t instruction;
    Access wanted;
    bool is_strided;
    bool operator==(const Key&) const = default;
  };
  struct Shape {
    std::int64_t stride;
    std::uint32_t width;
    bool writes;
    bool is_dense;
  };

  /// The shape to assume at a fault that continues no stream, if that has become a habit.
  std::optional<Shape> shape_for(Key key) {
    Habit& habit = habit_of(key);
    if (habit.key != key) return std::nullopt;
    if (habit.unproven == most_unproven) {
      habit.failures = std::min(habit.failures + 1, most_failures);
      habit.unproven = habit.repeats = 0;
    }
    const bool is_habit = habit.repeats >= 2 << habit.failures && expected_rows(habit) > least_rows;
    return is_habit ? std::optional(habit.shape) : std::nullopt;
  }

  /// A stream has begun, either because faults have shown it or by habit. Returns how many rows the
  /// last two of its kind have reached.
  std::uint32_t begin(Key key, std::uint32_t name, const Shape& shape, bool is_assumed) {
    Habit& habit = habit_of(key);
    // An unrolled loop may take its first fault at any of several instructions.
    Key& last = last_keys_[key.is_strided][key.wanted == Access::write];
    if (habit.key != key) habit = {.key = key, .latest = lengths_of(last)};
    last = key;
    if (is_assumed) {
      ++habit.unproven;
    } else {
      habit.repeats = habit.shape.stride == shape.stride ? std::min(habit.repeats + 1, 255) : 1;
      habit.shape = shape;
    }
    // A miss at the end costs more than a few rows too many, once the stream is sure to be there.
    const std::uint32_t expected =
        is_assumed ? std::max(habit.latest[0].rows, habit.latest[1].rows) : expected_rows(habit);
    habit.latest = {Length{name, 0}, habit.latest[0]};
    return expected;
  }

  /// The stream is known to have so many rows. `is_proven` says that a fault after its first has
  /// shown that.
  void note(Key key, std::uint32_t name, const Shape& shape, std::uint32_t rows, bool is_proven) {
    Habit& habit = habit_of(key);
    for (Length& length : habit.latest) {
      if (habit.key != key || length.name != name) continue;
      length.rows = rows;
      habit.shape = shape;
      if (is_proven) habit.unproven = 0;
    }
  }

 private:
  /// A stream that ends a little sooner than the last is not proven either, so one may fail.
  static constexpr std::uint8_t most_unproven = 3;
  static constexpr int most_failures = 6;
  /// A shorter stream saves too little to be worth a wrong guess.
  static constexpr std::uint32_t least_rows = 3;

  struct Length {
    std::uint32_t name;
    std::uint32_t rows;
  };
  struct Habit {
    Key key;
    std::array<Length, 2> latest;
    Shape shape;
    /// How many streams in a row have shown this stride.
    std::uint8_t repeats;
    /// How many streams in a row have been begun by habit, and have had no further fault.
    std::uint8_t unproven;
    std::uint8_t failures;
  };

  static std::uint32_t expected_rows(const Habit& habit) {
    return std::min(habit.latest[0].rows, habit.latest[1].rows);
  }
  Habit& habit_of(Key key) {
    const std::uint64_t mixed =
        key.instruction * 4 + key.is_strided * 2 + (key.wanted == Access::write);
    return habits_[mixed * 0x9e3779b97f4a7c15 >> 58];
  }
  std::array<Length, 2> lengths_of(Key key) {
    return habit_of(key).key == key ? habit_of(key).latest : std::array<Length, 2>{};
  }

  std::array<Habit, 64> habits_;
  /// By whether the streams are strided, and whether they are of writes.
  std::array<std::array<Key, 2>, 2> last_keys_;
};

}  // namespace edgedsm::policy
