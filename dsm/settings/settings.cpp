#include "dsm_settings.hpp"

namespace edgedsm {

std::vector<multiedge::Setting> Settings::settings() {
  using multiedge::Setting;
  return {
      Setting::choice("protocol", protocol, {"genima"}, "coherence protocol"),
      Setting::choice("vm", vm, {"auto", "uffd", "mprotect"}, "page protection back end"),
  };
}

}  // namespace edgedsm
