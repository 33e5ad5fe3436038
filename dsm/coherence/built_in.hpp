// The protocols that come with the library.
#pragma once

#include "base/atomic_operation.hpp"
#include "coherence/homes/directory.hpp"
#include "coherence/policy/policy.hpp"

namespace edgedsm {

/// What the rescue of a spinning worker may know of this node's pages.
class CopyView {
 public:
  /// Up to eight bytes of one page.
  struct Word {
    std::uint64_t now;
    /// The same without this node's unreleased writes.
    std::uint64_t released;
    /// No node has released a newer value.
    bool is_master;
  };

  virtual ~CopyView() = default;
  /// Visits, in order, every page of which this node and another may both hold a copy.
  virtual void for_each_shared(const std::function<void(Page)>& visit) = 0;
  virtual Word word_at(ProgramView::Place place, std::size_t bytes) = 0;
};

/// Besides the parts that every protocol gets, these use the runtime's typed messages and tuning.
std::unique_ptr<Protocol> make_lrc(const ProtocolParts& parts, Messenger& messenger,
                                   const PolicyMaker& make_policy);
std::unique_ptr<Protocol> make_sc(const ProtocolParts& parts, Messenger& messenger);

/// `name` is one that the settings have accepted, and no library's.
inline std::unique_ptr<Protocol> make_built_in(std::string_view name, const ProtocolParts& parts,
                                               Messenger& messenger,
                                               const PolicyMaker& make_policy) {
  return name == "sc" ? make_sc(parts, messenger) : make_lrc(parts, messenger, make_policy);
}

}  // namespace edgedsm
