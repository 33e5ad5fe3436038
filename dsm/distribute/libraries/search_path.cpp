#include "libraries/search_path.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <span>
#include <vector>

namespace edgedsm::distribute {
namespace {

link_map* object_at(const void* address) {
  Dl_info place{};
  link_map* object = _r_debug.r_map;
  dladdr1(address, &place, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  return object;
}

/// Where the loader looks for the libraries of that object, but for its cache.
std::vector<std::string> folders_of(link_map* object) {
  Dl_serinfo size{};
  dlinfo(object, RTLD_DI_SERINFOSIZE, &size);
  std::vector<Dl_serinfo> room(size.dls_size / sizeof size + 1, size);
  dlinfo(object, RTLD_DI_SERINFO, room.data());
  std::vector<std::string> folders;
  for (const Dl_serpath& path : std::span(+room[0].dls_serpath, size.dls_cnt))
    folders.emplace_back(path.dls_name);
  return folders;
}

bool is_loaded(const std::string& name) {
  void* const handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle != nullptr && dlclose(handle) == 0;
}

}  // namespace

std::string path_for_dlopen(std::string name, const void* caller) {
  namespace files = std::filesystem;
  link_map* const object = object_at(caller);
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
    const std::size_t at = name.find(token);
    if (at == name.npos) continue;
    const files::path file = *object->l_name != '\0' ? files::path(object->l_name)
                                                     : files::read_symlink("/proc/self/exe");
    name.replace(at, token.size(), file.parent_path().native());
  }
  if (name.find('/') != name.npos) return files::absolute(name);
  if (is_loaded(name)) return name;
  // The cache comes before the last folders, in which the loader will look for our own call anyway.
  std::vector<std::string> folders = folders_of(object);
  const std::vector<std::string> usual =
      folders_of(object_at(reinterpret_cast<void*>(&path_for_dlopen)));
  while (!folders.empty() && std::ranges::count(usual, folders.back()) != 0) folders.pop_back();
  for (const files::path folder : folders) {
    if (access((folder / name).c_str(), R_OK) == 0) return files::absolute(folder / name);
  }
  return name;
}

}  // namespace edgedsm::distribute
