#include "coherence/built_in.hpp"

#include <stdexcept>

namespace edgedsm {

std::unique_ptr<BuiltInProtocol> make_built_in(std::string_view name, const ProtocolParts& parts) {
  if (name == "genima" || name == "hlrc") return make_lrc(parts);
  if (name == "sc") return make_sc(parts);
  throw std::invalid_argument("unknown protocol " + std::string(name));
}

}  // namespace edgedsm
