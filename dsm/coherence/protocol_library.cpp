#include "coherence/protocol_library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <stdexcept>

#include "coherence/policy/guard.hpp"

namespace edgedsm {
namespace {

/// `kind` is both the flag's name and the end of the entry's symbol.
template <class Entry>
const Entry& load_entry(const std::string& path, std::string_view kind, std::string_view macro,
                        std::uint32_t interface) {
  const auto refusal = [&](std::string_view cause) {
    return std::runtime_error(fmt::format("--{} '{}': {}", kind, path, cause));
  };
  // Without a slash the loader would search its own folders. Symbols are bound now, since it must
  // not run in the fault handler.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw refusal(dlerror());
  const auto* entry =
      static_cast<const Entry*>(dlsym(library, fmt::format("edgedsm_{}", kind).c_str()));
  if (entry == nullptr)
    throw refusal(fmt::format("it has no {}: end its source with {}", kind, macro));
  if (entry->interface != interface) {
    throw refusal(
        fmt::format("it was built for interface {}, and this is {}: rebuild it. "
                    "CHANGELOG.md says what must change in its source",
                    entry->interface, interface));
  }
  return *entry;
}

}  // namespace

std::unique_ptr<Protocol> load_protocol(const std::string& path, const ProtocolParts& parts) {
  const auto& entry =
      load_entry<ProtocolEntry>(path, "protocol", "EDGEDSM_PROTOCOL", protocol_interface);
  return std::unique_ptr<Protocol>(entry.make(parts));
}

PolicyMaker policy_maker(const std::string& path, Options& options, Counters& counters, NodeId self,
                         std::size_t nodes) {
  if (path.empty()) return make_default_policy;
  const auto& entry = load_entry<PolicyEntry>(path, "policy", "EDGEDSM_POLICY", policy_interface);
  return [&, self, nodes](const PageView& pages, const Tuning& tuning) {
    return make_guarded_policy(entry, pages, tuning, options, counters, self, nodes);
  };
}

}  // namespace edgedsm
