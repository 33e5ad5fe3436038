#include "runtime/protocol_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <stdexcept>

namespace edgedsm {

std::unique_ptr<Protocol> load_protocol(const std::string& path, const Services& services) {
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(fmt::format("--protocol '{}': {}", path, cause));
  };
  // Without a slash the loader would search its own folders. Symbols are bound now, since it must
  // not run in the fault handler.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw refusal(dlerror());
  const auto* entry = static_cast<const ProtocolEntry*>(dlsym(library, "edgedsm_protocol"));
  if (entry == nullptr) throw refusal("it has no protocol: end its source with EDGEDSM_PROTOCOL");
  if (entry->interface != protocol_interface) {
    throw refusal(fmt::format("it was built for interface {}, and this is {}: rebuild it",
                              entry->interface, protocol_interface));
  }
  return std::unique_ptr<Protocol>(entry->make(services));
}

}  // namespace edgedsm
