// Looking up users, hosts and services, and other calls whose result lies in a static buffer that
// holds pointers. Each is made with its reentrant form, on a shared block.
#include <grp.h>
#include <mntent.h>
#include <netdb.h>
#include <pwd.h>
#include <search.h>

#include <cerrno>
#include <cstdlib>

#include "io/carry.hpp"
#include "pthreads/job_wide.hpp"

namespace edgedsm::distribute {
namespace {

/// `find(entry, buffer, bytes, &found)` returns an error's number.
template <class Entry>
Entry* find_entry(ReusedBlock& block, auto find) {
  for (std::size_t bytes = std::max<std::size_t>(block.bytes(), 1024);; bytes *= 2) {
    auto* const entry = static_cast<Entry*>(block.with_room(bytes));
    Entry* found = nullptr;
    const int error =
        find(entry, reinterpret_cast<char*>(entry + 1), bytes - sizeof(Entry), &found);
    if (error != ERANGE) return found;
  }
}

/// For the calls that take more than six arguments, and whose pointers all stay as they are.
auto on_node_zero_in_place(const char* name, std::initializer_list<const void*> pointers,
                           auto call) {
  if (!must_carry()) return call();
  for (const void* pointer : pointers) {
    if (this_node.number != 0) require_everywhere(name, pointer);
  }
  decltype(call()) result{};
  on_node_zero([&] { result = call(); });
  return result;
}

/// The C library's one table for `hsearch`.
struct SearchTable {
  static constexpr const char* name = "the table of hsearch";
  hsearch_data data;
};

}  // namespace

/// Defines `name` by `name_r`, whose arguments come last.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define BY_REENTRANT(Entry, name, parameters, arguments, ...)                              \
  extern "C" Entry* stand_in_##name parameters __asm__(#name);                             \
  Entry* stand_in_##name parameters {                                                      \
    static constinit thread_local ReusedBlock block;                                       \
    if (!must_carry()) return EDGEDSM_NEXT(name) arguments;                                \
    return find_entry<Entry>(block, [&](Entry* entry, char* buffer, std::size_t bytes,     \
                                        Entry** found) { return name##_r(__VA_ARGS__); }); \
  }
// NOLINTEND(bugprone-macro-parentheses)
#define ROOM entry, buffer, bytes, found

BY_REENTRANT(passwd, getpwuid, (uid_t user), (user), user, ROOM)
BY_REENTRANT(passwd, getpwnam, (const char* name), (name), name, ROOM)
BY_REENTRANT(passwd, getpwent, (), (), ROOM)
BY_REENTRANT(group, getgrgid, (gid_t number), (number), number, ROOM)
BY_REENTRANT(group, getgrnam, (const char* name), (name), name, ROOM)
BY_REENTRANT(group, getgrent, (), (), ROOM)
BY_REENTRANT(servent, getservbyname, (const char* name, const char* protocol), (name, protocol),
             name, protocol, ROOM)
BY_REENTRANT(servent, getservbyport, (int port, const char* protocol), (port, protocol), port,
             protocol, ROOM)
BY_REENTRANT(servent, getservent, (), (), ROOM)
BY_REENTRANT(protoent, getprotobyname, (const char* name), (name), name, ROOM)
BY_REENTRANT(protoent, getprotobynumber, (int number), (number), number, ROOM)
BY_REENTRANT(protoent, getprotoent, (), (), ROOM)
BY_REENTRANT(hostent, gethostbyname, (const char* name), (name), name, ROOM, &h_errno)
BY_REENTRANT(hostent, gethostbyname2, (const char* name, int family), (name, family), name, family,
             ROOM, &h_errno)
BY_REENTRANT(hostent, gethostbyaddr, (const void* address, socklen_t length, int family),
             (address, length, family), address, length, family, ROOM, &h_errno)
BY_REENTRANT(hostent, gethostent, (), (), ROOM, &h_errno)
#undef ROOM

/// Defines one of the conversions that return a static string.
#define CONVERTS(Number, name)                                                                   \
  extern "C" char* name(Number number, int digits, int* point, int* negative) noexcept {         \
    static constinit thread_local ReusedBlock block;                                             \
    char* const text = EDGEDSM_NEXT(name)(number, digits, point, negative);                      \
    return must_carry() ? static_cast<char*>(block.holding(text, std::strlen(text) + 1)) : text; \
  }
CONVERTS(double, ecvt)
CONVERTS(double, fcvt)
CONVERTS(long double, qecvt)
CONVERTS(long double, qfcvt)

extern "C" {

int gethostbyname2_r(const char* name, int family, hostent* entry, char* buffer, std::size_t bytes,
                     hostent** found, int* error) {
  int own_error = *error;
  const int result = on_node_zero_in_place(
      "gethostbyname2_r", {name, entry, buffer, static_cast<void*>(found)}, [&] {
        return EDGEDSM_NEXT(gethostbyname2_r)(name, family, entry, buffer, bytes, found,
                                              &own_error);
      });
  *error = own_error;
  return result;
}

int gethostbyaddr_r(const void* address, socklen_t length, int family, hostent* entry, char* buffer,
                    std::size_t bytes, hostent** found, int* error) {
  int own_error = *error;
  const int result = on_node_zero_in_place(
      "gethostbyaddr_r", {address, entry, buffer, static_cast<void*>(found)}, [&] {
        return EDGEDSM_NEXT(gethostbyaddr_r)(address, length, family, entry, buffer, bytes, found,
                                             &own_error);
      });
  *error = own_error;
  return result;
}

int getnameinfo(const sockaddr* address, socklen_t length, char* host, socklen_t host_room,
                char* service, socklen_t service_room, int flags) {
  return on_node_zero_in_place("getnameinfo", {address, host, service}, [&] {
    return EDGEDSM_NEXT(getnameinfo)(address, length, host, host_room, service, service_room,
                                     flags);
  });
}

mntent* getmntent(FILE* table) noexcept {
  static constinit thread_local ReusedBlock block;
  if (!must_carry()) return EDGEDSM_NEXT(getmntent)(table);
  constexpr int line_bytes = 4096;  // as the C library's
  auto* const entry = static_cast<mntent*>(block.with_room(sizeof(mntent) + line_bytes));
  return getmntent_r(table, entry, reinterpret_cast<char*>(entry + 1), line_bytes);
}

int hcreate(std::size_t entries) noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(hcreate)(entries);
  return hcreate_r(entries, &job_wide<SearchTable>().data);
}
ENTRY* hsearch(ENTRY item, ACTION action) noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(hsearch)(item, action);
  ENTRY* found = nullptr;
  hsearch_r(item, action, &found, &job_wide<SearchTable>().data);
  return found;
}
void hdestroy() noexcept {
  must_carry() ? hdestroy_r(&job_wide<SearchTable>().data) : EDGEDSM_NEXT(hdestroy)();
}

}  // extern "C"
}  // namespace edgedsm::distribute
