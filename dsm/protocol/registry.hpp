// The coherence protocols that `--protocol` can name.
#pragma once

#include <memory>

#include "dsm_settings.hpp"
#include "edgedsm/protocol.hpp"
#include "protocol/options.hpp"
#include "runtime/messenger.hpp"

namespace edgedsm {

/// The built-in protocols also use the runtime's messages and settings.
struct BuiltInServices : Services {
  Messenger& messenger;
  const Settings& settings;
};

/// The built-in protocol or the library that the settings name. `options` is that of `services`.
std::unique_ptr<Protocol> make_protocol(const BuiltInServices& services,
                                        const ProtocolOptions& options);

std::unique_ptr<Protocol> make_lrc(const BuiltInServices& services);
std::unique_ptr<Protocol> make_sc(const Services& services);

}  // namespace edgedsm
