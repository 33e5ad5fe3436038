#include "launch/program.hpp"

#include <dirent.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <set>
#include <string_view>

#include "cc/toolchain/dynamic_table.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

/// Gives 0, or why the file cannot be executed.
int obstacle(const std::string& path) {
  struct stat file{};
  if (::stat(path.c_str(), &file) != 0) return errno;
  if (S_ISDIR(file.st_mode)) return EISDIR;
  return ::access(path.c_str(), X_OK) == 0 ? 0 : errno;
}

std::string bundle_folder() {
  std::string path = own_path();
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  return path + "/libexec/edgedsm/";
}

std::string list_programs(const std::string& folder) {
  std::set<std::string> names;
  if (const std::unique_ptr<DIR, int (*)(DIR*)> entries{::opendir(folder.c_str()), ::closedir}) {
    while (const dirent* entry = ::readdir(entries.get())) {
      if (obstacle(folder + entry->d_name) == 0) names.emplace(entry->d_name);
    }
  }
  std::string list;
  for (const std::string& name : names) list += (list.empty() ? "" : " ") + name;
  return list.empty() ? "none in " + folder : list;
}

std::string search_path(const std::string& name) {
  const char* variable = std::getenv("PATH");
  std::string_view folders = variable != nullptr ? variable : "/usr/bin:/bin";
  while (true) {
    const std::string_view folder = folders.substr(0, folders.find(':'));
    std::string path = fmt::format("{}/{}", folder.empty() ? "." : folder, name);
    if (obstacle(path) == 0) return path;
    if (folder.size() == folders.size()) return {};
    folders.remove_prefix(folder.size() + 1);
  }
}

std::string locate(const std::string& name, bool native) {
  if (name.find('/') != std::string::npos) {
    const int error = obstacle(name);
    if (error == 0) return name;
    throw Error(error == ENOENT ? status::not_found : status::not_executable,
                fmt::format("cannot run '{}': {}", name, std::strerror(error)));
  }
  const std::string bundle = bundle_folder();
  const std::string folder = native ? bundle + "native/" : bundle;
  if (obstacle(folder + name) == 0) return folder + name;
  if (native && obstacle(bundle + name) == 0) {
    throw Error(status::not_found, fmt::format("'{}' has no --native build", name));
  }
  if (std::string path = search_path(name); !path.empty()) return path;
  if (obstacle(name) == 0) {
    throw Error(
        status::not_found,
        fmt::format("there is no program '{0}' in PATH; write ./{0} for the one here", name));
  }
  throw Error(status::not_found,
              fmt::format("there is no program '{}' in PATH or among the bundled ones: {}", name,
                          list_programs(folder)));
}

/// Each node would run all of such a program alone, and the job would seem to have worked.
void refuse_plain_openmp(const std::string& path) {
  if (::access(path.c_str(), R_OK) != 0) return;
  const auto table = toolchain::DynamicTable::of(path);
  const auto is_ours = [](const std::string& library) {
    return library.find("libedgedsm") != library.npos ||
           library.find("libmultiedge") != library.npos;
  };
  const auto is_openmp = [](const std::string& name) {
    return name.starts_with("GOMP_") || name.starts_with("__kmpc_");
  };
  if (std::ranges::any_of(table.libraries, is_ours) ||
      std::ranges::none_of(table.imported, is_openmp))
    return;
  throw Error(
      status::not_executable,
      fmt::format("'{0}' is an OpenMP program that was built without EdgeDSM, so each node "
                  "would run all of it alone. Build it with `edgedsm cc --distribute`, or c++ "
                  "or fortran; to run a copy on each node, write `env {0}`",
                  path));
}

}  // namespace

std::string own_path() {
  std::string path(PATH_MAX, '\0');
  path.resize(checked(::readlink("/proc/self/exe", path.data(), path.size()),
                      "cannot find the command's own folder"));
  return path;
}

// Those are the bundled programs that also have a native build.
bool is_splash_program(const std::string& name) {
  return name.find('/') == std::string::npos && name != "conformance" &&
         obstacle(bundle_folder() + "native/" + name) == 0;
}

std::string find_program(const std::string& name, bool native) {
  std::string path = locate(name, native);
  if (!native) refuse_plain_openmp(path);
  return path;
}

}  // namespace edgedsm::command
