// Reads and shows the OMP_* variables.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <span>
#include <string_view>

#include "openmp/devices.hpp"
#include "openmp/icvs.hpp"
#include "openmp/node.hpp"

namespace edgedsm::openmp {
namespace {

using Words = std::span<const char* const>;

constexpr std::array truths{"FALSE", "TRUE"};
constexpr std::array schedule_names{"STATIC", "DYNAMIC", "GUIDED", "AUTO"};
constexpr std::array modifier_names{"NONMONOTONIC", "MONOTONIC"};
/// In the order of `omp_proc_bind_t`, and then the old name of `primary`.
constexpr std::array binding_names{"FALSE", "TRUE", "PRIMARY", "CLOSE", "SPREAD", "MASTER"};
constexpr std::array offload_names{"DEFAULT", "DISABLED", "MANDATORY"};
constexpr std::array display_names{"FALSE", "TRUE", "VERBOSE"};
constexpr std::array allocator_names{"omp_default_mem_alloc", "omp_large_cap_mem_alloc",
                                     "omp_const_mem_alloc",   "omp_high_bw_mem_alloc",
                                     "omp_low_lat_mem_alloc", "omp_cgroup_mem_alloc",
                                     "omp_pteam_mem_alloc",   "omp_thread_mem_alloc"};

/// One variable's value, read from left to right.
class Variable {
 public:
  Variable(const char* name, const char* expected) : name_(name), expected_(expected) {
    if (const char* value = std::getenv(name)) whole_ = rest_ = value;
    skip_blanks();
  }

  bool is_set() const { return !rest_.empty(); }
  bool has(char separator) const { return rest_.find(separator) != std::string_view::npos; }
  bool skip(char separator) {
    if (!rest_.starts_with(separator)) return false;
    advance(1);
    return true;
  }
  int number(int least) {
    int value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < least) refuse();
    advance(end - rest_.data());
    return value;
  }
  /// Which of `words` comes next, in either case.
  int word(Words words) {
    const std::size_t length = std::min(rest_.find_first_of(",: \t"), rest_.size());
    const auto found = std::ranges::find_if(words, [&](std::string_view known) {
      const auto upper = [](unsigned char letter) { return std::toupper(letter); };
      return std::ranges::equal(known, rest_.substr(0, length), {}, upper, upper);
    });
    if (found == words.end()) refuse();
    advance(length);
    return static_cast<int>(found - words.begin());
  }
  void end() const {
    if (!rest_.empty()) refuse();
  }

 private:
  [[noreturn]] void refuse() const {
    fail_with("{} is `{}`, and must be {}", name_, whole_, expected_);
  }
  void skip_blanks() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t"), rest_.size()));
  }
  void advance(std::size_t characters) {
    rest_.remove_prefix(characters);
    skip_blanks();
  }

  const char* name_;
  const char* expected_;
  std::string_view whole_;
  std::string_view rest_;
};

std::optional<int> read_number(const char* name, int least) {
  Variable variable(name, least == 0 ? "a number, 0 or more" : "a number, 1 or more");
  if (!variable.is_set()) return std::nullopt;
  const int value = variable.number(least);
  variable.end();
  return value;
}

std::optional<int> read_word(const char* name, Words words, const char* expected) {
  Variable variable(name, expected);
  if (!variable.is_set()) return std::nullopt;
  const int value = variable.word(words);
  variable.end();
  return value;
}

std::optional<int> read_truth(const char* name) { return read_word(name, truths, "true or false"); }

PerLevel read_list(Variable variable, int (*read_one)(Variable&)) {
  PerLevel list{};
  if (!variable.is_set()) return list;
  do {
    list.values[list.count++] = read_one(variable);
  } while (list.count < std::ssize(list.values) && variable.skip(','));
  variable.end();
  return list;
}

void read_schedule(Icvs& icvs) {
  Variable variable("OMP_SCHEDULE", "[monotonic:|nonmonotonic:]static|dynamic|guided|auto[,CHUNK]");
  if (!variable.is_set()) return;
  const int modifier = variable.has(':') ? variable.word(modifier_names) : -1;
  variable.skip(':');
  icvs.schedule = static_cast<Schedule>(variable.word(schedule_names) + 1);
  const bool is_static = icvs.schedule == Schedule::fixed;
  icvs.monotonic = modifier < 0 ? is_static : modifier == 1;
  icvs.chunk = variable.skip(',') ? variable.number(1) : is_static ? 0 : 1;
  variable.end();
}

std::size_t read_stack_bytes() {
  static constexpr std::array units{"B", "K", "M", "G"};
  Variable variable("OMP_STACKSIZE", "a number, 1 or more, and perhaps B, K, M or G");
  if (!variable.is_set()) return 0;
  const std::size_t amount = variable.number(1);
  const int unit = variable.is_set() ? variable.word(units) : 1;
  variable.end();
  return amount << (10 * unit);
}

Environment read_environment() {
  Environment found{};
  found.threads = read_list({"OMP_NUM_THREADS", "a list of up to 16 numbers, each 1 or more"},
                            [](Variable& variable) { return variable.number(1); });
  found.binding = read_list(
      {"OMP_PROC_BIND", "true, false, or a list of up to 16 of primary, close and spread"},
      [](Variable& variable) {
        const int binding = variable.word(binding_names);
        return binding == 5 ? 2 : binding;
      });
  found.stack_bytes = read_stack_bytes();
  found.max_task_priority = read_number("OMP_MAX_TASK_PRIORITY", 0).value_or(0);
  found.teams = read_number("OMP_NUM_TEAMS", 1).value_or(0);
  found.teams_thread_limit = read_number("OMP_TEAMS_THREAD_LIMIT", 1).value_or(0);
  found.cancellation = read_truth("OMP_CANCELLATION") == 1;
  found.must_offload =
      read_word("OMP_TARGET_OFFLOAD", offload_names, "default, disabled or mandatory") == 2;

  Icvs& icvs = found.icvs;
  icvs.threads = found.threads.count != 0 ? found.threads.values[0] : edsm_slots();
  icvs.thread_limit = read_number("OMP_THREAD_LIMIT", 1).value_or(INT_MAX);
  icvs.device =
      read_number("OMP_DEFAULT_DEVICE", 0).value_or(found.must_offload ? invalid_device : 0);
  icvs.dynamic = read_truth("OMP_DYNAMIC") == 1;
  icvs.allocator =
      read_word("OMP_ALLOCATOR", allocator_names, "a predefined allocator").value_or(0) + 1;
  const bool nested =
      read_truth("OMP_NESTED").value_or(found.threads.count > 1 || found.binding.count > 1) != 0;
  icvs.max_active_levels =
      std::min(read_number("OMP_MAX_ACTIVE_LEVELS", 0).value_or(nested ? most_active_levels : 1),
               most_active_levels);
  // Of all schedules only this one sends no message.
  icvs.schedule = Schedule::fixed;
  read_schedule(icvs);

  found.is_displayed =
      read_word("OMP_DISPLAY_ENV", display_names, "true, false or verbose").value_or(0) != 0;
  return found;
}

/// Another machine may have other variables, and those of `main` count.
Environment ask_node_zero() {
  Environment found{};
  distribute::on_node_zero([&found] { found = environment(); });
  return found;
}

}  // namespace

const Environment& environment() {
  // The guard of a static may be the program's, whose locks are the whole job's.
  static constinit std::atomic<const Environment*> known{nullptr};
  if (const Environment* found = known.load(std::memory_order_acquire)) return *found;
  Environment* const mine = new_private<Environment>();
  *mine = edsm_node() != 0 && in_program() ? ask_node_zero() : read_environment();
  const Environment* first = nullptr;
  if (!known.compare_exchange_strong(first, mine)) {
    delete_private(mine);
    return *first;
  }
  if (mine->is_displayed && edsm_node() == 0) display(*mine);
  return *mine;
}

void display(const Environment& settings) {
  const auto word = [](const char* name, const char* value) {
    std::fprintf(stderr, "  %s = '%s'\n", name, value);
  };
  const auto number = [](const char* name, int value) {
    std::fprintf(stderr, "  %s = '%d'\n", name, value);
  };
  const Icvs& icvs = settings.icvs;
  std::fputs("\nOPENMP DISPLAY ENVIRONMENT BEGIN\n", stderr);
  number("_OPENMP", 201511);
  word("OMP_DYNAMIC", truths[icvs.dynamic]);
  word("OMP_NESTED", truths[icvs.max_active_levels > 1]);
  number("OMP_NUM_THREADS", icvs.threads);
  std::fprintf(stderr, icvs.chunk != 0 ? "  OMP_SCHEDULE = '%s,%d'\n" : "  OMP_SCHEDULE = '%s'\n",
               schedule_names[static_cast<int>(icvs.schedule) - 1], icvs.chunk);
  word("OMP_PROC_BIND", binding_names[settings.binding.values[0]]);
  number("OMP_THREAD_LIMIT", icvs.thread_limit);
  number("OMP_MAX_ACTIVE_LEVELS", icvs.max_active_levels);
  number("OMP_NUM_TEAMS", settings.teams);
  number("OMP_TEAMS_THREAD_LIMIT", settings.teams_thread_limit);
  word("OMP_CANCELLATION", truths[settings.cancellation]);
  number("OMP_DEFAULT_DEVICE", icvs.device);
  number("OMP_MAX_TASK_PRIORITY", settings.max_task_priority);
  word("OMP_ALLOCATOR", allocator_names[icvs.allocator - 1]);
  std::fputs("OPENMP DISPLAY ENVIRONMENT END\n", stderr);
}

}  // namespace edgedsm::openmp
