#include "protocol/registry.hpp"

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
};

}  // namespace

std::unique_ptr<Protocol> make_protocol(const BuiltInServices& services) {
  for (const Registration& protocol : protocols) {
    if (protocol.name == services.settings.protocol) return protocol.make(services);
  }
  throw std::invalid_argument("unknown protocol " + services.settings.protocol);
}

}  // namespace edgedsm
