// A protocol's own settings: what the user gave, against what the protocol has.
#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/settings/dsm_settings.hpp"
#include "edgedsm/protocol.hpp"

namespace edgedsm {

class ProtocolOptions final : public Options {
 public:
  struct Added {
    std::string name;
    multiedge::Setting::Value value;
    std::string usage;
  };

  explicit ProtocolOptions(const Settings& settings)
      : protocol_(settings.policy.empty() ? settings.protocol : settings.policy),
        given_(settings.given_protocol_options()) {}

  void add(const multiedge::Setting& setting) override;
  /// Once the protocol is constructed: throws if the user gave a setting that it lacks.
  void refuse_unknown() const;
  std::span<const Added> added() const { return added_; }

 private:
  bool has(const std::string& name) const;

  std::string protocol_;
  std::vector<std::pair<std::string, std::string>> given_;
  std::vector<Added> added_;
};

}  // namespace edgedsm
