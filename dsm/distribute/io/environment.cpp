#include "io/environment.hpp"

#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/carry.hpp"
#include "io/variables.hpp"

namespace edgedsm::distribute {
namespace {

using EntryList = std::span<char*>;

constinit std::mutex environment_mutex;
/// The list that was last made here. Any other is the program's own, and is not ours to free.
constinit char** own_list = nullptr;

EntryList entries_of(char** list) {
  std::size_t count = 0;
  while (list != nullptr && list[count] != nullptr) ++count;
  return {list, count};
}

char** new_list(std::size_t count) {
  auto** const list = static_cast<char**>(edsm_malloc((count + 1) * sizeof(char*)));
  list[count] = nullptr;
  return list;
}

bool sets(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
}

char** entry_for(std::string_view name) {
  for (char*& entry : entries_of(program_environ())) {
    if (sets(entry, name)) return &entry;
  }
  return nullptr;
}

void put_entry(std::string_view name, char* entry) {
  if (char** const known = entry_for(name)) {
    *known = entry;
    return;
  }
  const EntryList old = entries_of(program_environ());
  char** const list = new_list(old.size() + 1);
  *std::ranges::copy(old, list).out = entry;
  if (program_environ() == own_list) edsm_free(static_cast<void*>(own_list));
  program_environ() = own_list = list;
}

bool is_name(const char* name) {
  const bool valid = name != nullptr && *name != '\0' && std::strchr(name, '=') == nullptr;
  if (!valid) errno = EINVAL;
  return valid;
}

// These five do what the C library's do, to the program's list.

char* get_variable(const char* name) {
  const std::scoped_lock lock(environment_mutex);
  char** const entry = *name != '\0' ? entry_for(name) : nullptr;
  return entry != nullptr ? *entry + std::strlen(name) + 1 : nullptr;
}

int set_variable(const char* name, const char* value, int replaces) {
  if (!is_name(name)) return -1;
  const std::scoped_lock lock(environment_mutex);
  if (replaces != 0 || entry_for(name) == nullptr)
    put_entry(name, lasting_copy((std::string(name) + '=' + value).c_str()));
  return 0;
}

int unset_variable(const char* name) {
  if (!is_name(name)) return -1;
  const std::scoped_lock lock(environment_mutex);
  while (char** entry = entry_for(name)) {
    for (; *entry != nullptr; ++entry) entry[0] = entry[1];
  }
  return 0;
}

int put_variable(char* entry) {
  const char* const equals = std::strchr(entry, '=');
  if (equals == nullptr) return unset_variable(entry);
  const std::scoped_lock lock(environment_mutex);
  put_entry({entry, equals}, entry);
  return 0;
}

int clear_variables() {
  const std::scoped_lock lock(environment_mutex);
  program_environ() = nullptr;
  return 0;
}

/// A change also goes to the C library at once, for its calls that never look at the variables.
Register adopting(Register result, const Registers& /*passed*/) {
  adopt_environment();
  return result;
}

}  // namespace

char** shared_environment() {
  const EntryList own = entries_of(environ);
  char** const list = new_list(own.size());
  std::ranges::transform(own, list, lasting_copy);
  return list;
}

char* private_copy(const char* text) {
  static auto& copies = *new std::set<std::string, std::less<>>;
  static constinit std::mutex mutex;
  if (text == nullptr) return nullptr;
  const std::scoped_lock lock(mutex);
  return const_cast<char*>(copies.emplace(text).first->c_str());
}

void adopt_environment() {
  // Another thread may be reading an earlier list, so none is freed.
  static auto& lists = *new std::set<std::vector<char*>>;
  const std::scoped_lock lock(environment_mutex);
  const EntryList wanted = entries_of(program_environ());
  const auto same = [](const char* one, const char* other) { return std::strcmp(one, other) == 0; };
  if (std::ranges::equal(wanted, entries_of(environ), same)) return;
  std::vector<char*> list(wanted.size() + 1);
  std::ranges::transform(wanted, list.begin(), private_copy);
  environ = const_cast<char**>(lists.insert(std::move(list)).first->data());
}

#define ON_ENVIRONMENT(name, function, finish, ...)                       \
  EDGEDSM_STAND_IN(name) {                                                \
    using namespace parameters;                                           \
    if (!must_carry()) return call_with(NextSymbol<#name>::get(), given); \
    return carry(#name, reinterpret_cast<void*>(function),                \
                 {Where::node_zero, finish, {__VA_ARGS__}}, given);       \
  }
ON_ENVIRONMENT(getenv, get_variable, nullptr, direct(text))
ON_ENVIRONMENT(setenv, set_variable, adopting, direct(text), direct(text))
ON_ENVIRONMENT(unsetenv, unset_variable, adopting, direct(text))
ON_ENVIRONMENT(putenv, put_variable, adopting, kept)
ON_ENVIRONMENT(clearenv, clear_variables, adopting)
EDGEDSM_STAND_IN(secure_getenv) { return getauxval(AT_SECURE) == 0 ? body_of_getenv(given) : 0; }

}  // namespace edgedsm::distribute
