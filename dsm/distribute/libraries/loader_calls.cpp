// A library is loaded on every node, and is never unloaded. The program's handle for it is the
// address of an entry in a table, where each node keeps its own loader's handle.
#include "libraries/loader_calls.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "base/failure.hpp"
#include "libraries/adoption.hpp"
#include "libraries/editing.hpp"
#include "libraries/imports.hpp"
#include "libraries/membership.hpp"
#include "libraries/placed_loading.hpp"
#include "libraries/search_path.hpp"
#include "pthreads/job_wide.hpp"
#include "runtime/identity.hpp"

namespace edgedsm::distribute {
namespace {

constinit std::array<void*, 2 * Libraries::most> handles{};
/// In shared memory: the message that `dlerror` has yet to give, and the last that it gave.
constinit thread_local char* pending_error = nullptr;
constinit thread_local char* given_error = nullptr;

/// A constructor may load another library.
struct LoaderLock {
  static constexpr const char* name = "dlopen's lock";
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

/// On the caller's stack. Node 0 fills in the second half.
struct Opening {
  /// Null for the executable.
  char* path;
  int flags;
  const void* caller;
  int caller_node;

  void** handle = nullptr;
  char* error = nullptr;
  /// Of the names, addresses and builds of the library and those that it needs.
  std::size_t layout = 0;
};

char* shared_copy(const char* text) {
  const std::size_t bytes = std::strlen(text) + 1;
  return static_cast<char*>(std::memcpy(edsm_malloc(bytes), text, bytes));
}

LoadedObject object_of(const link_map& map) {
  const std::vector<LoadedObject> objects = LoadedObject::all();
  return *std::ranges::find(objects, map.l_addr, &LoadedObject::dlpi_addr);
}

/// Returns the layout.
std::size_t adopt_fresh(Loading& loading, bool will_construct) {
  link_map* root = nullptr;
  dlinfo(loading.handle, RTLD_DI_LINKMAP, static_cast<void*>(&root));
  std::string layout;
  for (const LoadedObject& object : programs_part_of(object_of(*root))) {
    layout += fmt::format("{} {} {}\n", object.file_name(), object.dlpi_addr,
                          object.file_name().empty() ? "" : describe_build(object));
    const auto fresh = std::ranges::find(loading.fresh, object.dlpi_addr,
                                         [](const auto& each) { return each.object->l_addr; });
    if (fresh == loading.fresh.end()) continue;
    share(adopt(object, fresh->constructors), will_construct);
    loading.fresh.erase(fresh);
  }
  // The rest are parts of the C library and the like, of which each node has its own.
  for (auto each = loading.fresh.rbegin(); each != loading.fresh.rend(); ++each)
    each->constructors.run(0, environ, environ);
  return std::hash<std::string>()(layout);
}

void open_on_this_node(Opening& opening) {
  const bool leads = this_node.number == 0;
  if (!leads && opening.handle == nullptr) return;
  if (leads && opening.path != nullptr) {
    const std::string found = path_for_dlopen(opening.path, opening.caller);
    edsm_free(std::exchange(opening.path, shared_copy(found.c_str())));
  }
  const std::string path = opening.path != nullptr ? opening.path : "";
  // A library that preferred its own dependencies would go round all that we stand in for.
  const int flags = opening.flags & ~RTLD_DEEPBIND;
  Loading loading = load_in_place(opening.path != nullptr ? path.c_str() : nullptr, flags);
  if (loading.handle == nullptr) {
    if (!leads) fail_with("dlopen has worked on node 0, but here it says: {}", loading.error);
    if (!loading.error.empty()) opening.error = shared_copy(loading.error.c_str());
    return;
  }
  const std::size_t layout = adopt_fresh(loading, this_node.number == opening.caller_node);
  if (leads) {
    opening.layout = layout;
    opening.handle = std::ranges::find_if(
        handles, [&](void* each) { return each == nullptr || each == loading.handle; });
    if (opening.handle == handles.end())
      fail_with("dlopen of more than {} libraries", handles.size());
  }
  if (layout != opening.layout) {
    fail_with(
        "{}, or a library that it needs, is not the same as on node 0, or was loaded earlier at "
        "another address: link the program with it instead of using dlopen",
        path);
  }
  *opening.handle = loading.handle;
}

void* open_everywhere(const char* path, int flags) {
  Opening opening{path != nullptr && *path != '\0' ? shared_copy(path) : nullptr, flags,
                  __builtin_return_address(0), this_node.number};
  pthread_mutex_t& mutex = job_wide<LoaderLock>().mutex;
  pthread_mutex_lock(&mutex);
  const std::size_t known = libraries.all().size();
  on_every_node([&] { open_on_this_node(opening); });
  construct_from(known);
  pthread_mutex_unlock(&mutex);
  edsm_free(opening.path);
  dlerror();
  edsm_free(std::exchange(pending_error, opening.error));
  return static_cast<void*>(opening.handle);
}

void* open_in_namespace(Lmid_t /*space*/, const char* path, int /*flags*/) {
  fail_with("dlmopen of {}: a second copy of the C library cannot work across nodes", path);
}

/// RTLD_NEXT and RTLD_DEFAULT stay as they are.
void* real_handle(void* handle) {
  return holds(std::as_bytes(std::span(handles)), handle) ? *static_cast<void**>(handle) : handle;
}

/// The C library's symbols are replaced as they are when a library imports them.
[[gnu::noinline]] void* replacement_in(void* handle, const char* name) {
  Dl_info place{};
  if (!in_program() || dladdr(dlsym(real_handle(handle), name), &place) == 0 ||
      !std::string_view(place.dli_fname).ends_with("/libc.so.6"))
    return nullptr;
  pthread_mutex_t& mutex = job_wide<LoaderLock>().mutex;
  pthread_mutex_lock(&mutex);
  void* const replacement = replacement_for_lookup(name);
  pthread_mutex_unlock(&mutex);
  return replacement;
}

// These two must end in a jump, since the loader finds out from its return address who is asking.
void* find_symbol(void* handle, const char* name) {
  if (void* const other = handle != RTLD_NEXT ? replacement_in(handle, name) : nullptr)
    return other;
  return dlsym(real_handle(handle), name);
}
void* find_version(void* handle, const char* name, const char* version) {
  return dlvsym(real_handle(handle), name, version);
}

int describe_library(void* handle, int request, void* result) {
  return dlinfo(real_handle(handle), request, result);
}

int close_library(void* /*handle*/) { return 0; }

char* last_error() {
  if (const char* const later = dlerror())
    edsm_free(std::exchange(pending_error, shared_copy(later)));
  edsm_free(std::exchange(given_error, std::exchange(pending_error, nullptr)));
  return given_error;
}

}  // namespace

void bind_loader_calls(const LoadedObject& object) {
  rebind(object, {{"dlopen", reinterpret_cast<void*>(open_everywhere)},
                  {"dlmopen", reinterpret_cast<void*>(open_in_namespace)},
                  {"dlsym", reinterpret_cast<void*>(find_symbol)},
                  {"dlvsym", reinterpret_cast<void*>(find_version)},
                  {"dlinfo", reinterpret_cast<void*>(describe_library)},
                  {"dlclose", reinterpret_cast<void*>(close_library)},
                  {"dlerror", reinterpret_cast<void*>(last_error)}});
}

}  // namespace edgedsm::distribute
