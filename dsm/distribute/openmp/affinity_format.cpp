// The routines that describe where a thread runs, by a format such as "%H: thread %n".
#include <fmt/format.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <string>

#include "linux/next_symbol.hpp"
#include "openmp/board.hpp"
#include "openmp/fortran.hpp"

namespace edgedsm::openmp {

extern "C" int omp_get_ancestor_thread_num(int level);

namespace {

std::string current_format() {
  if (const LockedBoard shared; shared->affinity_format != nullptr) return shared->affinity_format;
  const char* given = std::getenv("OMP_AFFINITY_FORMAT");
  return given != nullptr ? given : "level %L thread %i affinity %A";
}

/// The host on which the thread runs, which need not be node 0's.
std::string own_host() {
  const utsname names = on_private_stack([] {
    utsname found{};
    EDGEDSM_NEXT(uname)(&found);
    return found;
  });
  return names.nodename;
}

/// As in "0-3,8".
std::string own_cpus() {
  const cpu_set_t cpus = on_private_stack([] {
    cpu_set_t found{};
    EDGEDSM_NEXT(sched_getaffinity)(0, sizeof found, &found);
    return found;
  });
  std::string list;
  for (int first = 0, end = 0; first < CPU_SETSIZE; first = end + 1) {
    for (end = first; CPU_ISSET(end, &cpus);) ++end;
    if (end == first) continue;
    if (!list.empty()) list += ',';
    list += end == first + 1 ? std::to_string(first) : fmt::format("{}-{}", first, end - 1);
  }
  return list;
}

struct Field {
  std::string_view letter;
  std::string_view name;
  std::string (*value)();
};

constexpr std::array<Field, 10> fields{{
    {"t", "team_num", [] { return std::to_string(member().nesting.league_number); }},
    {"T", "num_teams", [] { return std::to_string(member().nesting.league_size); }},
    {"L", "nesting_level", [] { return std::to_string(member().nesting.level); }},
    {"n", "thread_num", [] { return std::to_string(member().number); }},
    {"N", "num_threads", [] { return std::to_string(member().size); }},
    {"a", "ancestor_tnum",
     [] { return std::to_string(omp_get_ancestor_thread_num(member().nesting.level - 1)); }},
    {"H", "host", own_host},
    {"P", "process_id", [] { return std::to_string(getpid()); }},
    {"i", "native_thread_id", [] { return fmt::format("{:#x}", pthread_self()); }},
    {"A", "thread_affinity", own_cpus},
}};

bool skip(std::string_view& text, char letter) {
  const bool found = text.starts_with(letter);
  if (found) text.remove_prefix(1);
  return found;
}

/// Takes what follows a percent sign from `rest`: [[0].][width], and a letter or a {name}.
std::string expand_field(std::string_view& rest, std::string_view format) {
  const bool zeros = skip(rest, '0');
  const bool to_the_right = skip(rest, '.');
  std::uint16_t width = 0;
  rest.remove_prefix(std::from_chars(rest.begin(), rest.end(), width).ptr - rest.begin());
  const bool is_long = skip(rest, '{');
  const std::string_view name = rest.substr(0, is_long ? rest.find('}') : 1);
  rest.remove_prefix(name.size());
  const auto* field = std::ranges::find(fields, name, is_long ? &Field::name : &Field::letter);
  if (field == fields.end() || (is_long && !skip(rest, '}')) || (zeros && !to_the_right))
    fail_with("the affinity format '{}' has a field that OpenMP does not define", format);

  std::string value = field->value();
  const std::size_t padding = width - std::min<std::size_t>(width, value.size());
  if (!to_the_right) return value.append(padding, ' ');
  if (!zeros || field->value == own_host || field->value == own_cpus)
    return value.insert(0, padding, ' ');
  return value.insert(value.starts_with("0x") ? 2 : value.starts_with('-') ? 1 : 0, padding, '0');
}

/// An empty format stands for the current one.
std::string describe_thread(std::string_view given) {
  const std::string format = given.empty() ? current_format() : std::string(given);
  std::string text;
  for (std::string_view rest = format; !rest.empty();) {
    const char next = rest.front();
    rest.remove_prefix(1);
    text += next != '%' || skip(rest, '%') ? std::string(1, next) : expand_field(rest, format);
  }
  return text;
}

/// These two copy what fits, and return the whole length. C ends it with a zero, and Fortran pads.
std::size_t give_c(const std::string& text, char* buffer, std::size_t room) {
  if (room != 0) buffer[text.copy(buffer, room - 1)] = '\0';
  return text.size();
}
int give_fortran(const std::string& text, char* buffer, std::size_t room) {
  std::fill(buffer + text.copy(buffer, room), buffer + room, ' ');
  return narrow(std::ssize(text));
}

std::string_view or_empty(const char* text) { return text != nullptr ? text : ""; }

}  // namespace

extern "C" {

void omp_set_affinity_format_(const char* format, std::size_t bytes) {
  auto* const copy = static_cast<char*>(shared_zeros(bytes + 1, 1));
  std::copy_n(format, bytes, copy);
  const LockedBoard shared;
  std::free(std::exchange(shared->affinity_format, copy));
}
void omp_set_affinity_format(const char* format) {
  omp_set_affinity_format_(format, std::strlen(format));
}

int omp_get_affinity_format_(char* buffer, std::size_t room) {
  return give_fortran(current_format(), buffer, room);
}
std::size_t omp_get_affinity_format(char* buffer, std::size_t room) {
  return give_c(current_format(), buffer, room);
}

int omp_capture_affinity_(char* buffer, const char* format, std::size_t room, std::size_t bytes) {
  return give_fortran(describe_thread({format, bytes}), buffer, room);
}
std::size_t omp_capture_affinity(char* buffer, std::size_t room, const char* format) {
  return give_c(describe_thread(or_empty(format)), buffer, room);
}

void omp_display_affinity_(const char* format, std::size_t bytes) {
  std::fputs((describe_thread({format, bytes}) + '\n').c_str(), stderr);
}
void omp_display_affinity(const char* format) {
  omp_display_affinity_(format, or_empty(format).size());
}

}  // extern "C"

}  // namespace edgedsm::openmp
