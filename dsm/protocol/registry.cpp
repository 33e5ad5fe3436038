#include "protocol/registry.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <array>
#include <stdexcept>

namespace edgedsm {
namespace {

struct Registration {
  std::string_view name;
  std::unique_ptr<Protocol> (*make)(const BuiltInServices&);
};

constexpr std::array protocols{
    Registration{"genima", make_lrc},
    Registration{"hlrc", make_lrc},
    Registration{"sc", [](const BuiltInServices& services) { return make_sc(services); }},
};

std::unique_ptr<Protocol> make_built_in(const BuiltInServices& services) {
  for (const Registration& protocol : protocols) {
    if (protocol.name == services.settings.protocol) return protocol.make(services);
  }
  throw std::invalid_argument("unknown protocol " + services.settings.protocol);
}

/// The library stays loaded for as long as the process lives.
std::unique_ptr<Protocol> load(const std::string& path, const Services& services) {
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

}  // namespace

std::unique_ptr<Protocol> make_protocol(const BuiltInServices& services,
                                        const ProtocolOptions& options) {
  std::unique_ptr<Protocol> protocol = services.settings.protocol_is_library()
                                           ? load(services.settings.protocol, services)
                                           : make_built_in(services);
  options.refuse_unknown();
  return protocol;
}

}  // namespace edgedsm
