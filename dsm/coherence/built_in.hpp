// The protocols that come with the library, and what they are made from.
#pragma once

#include "base/atomic_operation.hpp"
#include "coherence/diffs/diff_sender.hpp"
#include "coherence/homes/directory.hpp"
#include "coherence/policy/policy.hpp"

namespace edgedsm {

/// Unlike `Services`, these are all seams, so that the built-in protocols can be simulated.
struct ProtocolParts {
  Messenger& messenger;
  NodeMemory& memory;
  Homes& homes;
  DiffSender& diffs;
  Options& options;
  /// The page mutex.
  Mutex& mutex;
  PolicyMaker make_policy = make_default_policy;
};

/// What the diagnosis of a spinning worker may know of this node's pages. Both need the mutex.
class CopyView {
 public:
  virtual ~CopyView() = default;
  /// Visits, in order, every page of which this node and another may both hold a copy.
  virtual void for_each_shared(const std::function<void(Page)>& visit) const = 0;
  /// The page without this node's unreleased writes. Null if no twin has kept that.
  virtual const std::byte* released_bytes(Page page) const = 0;
};

class BuiltInProtocol : public Protocol {
 public:
  /// The bytes of the read that `before_read` announced have been copied.
  virtual void after_read(PageRun /*run*/) {}
  /// Nodes may from now on write a word of this page in an order that no stamp records. It has the
  /// page mutex.
  virtual void expect_races(Page /*page*/) {}
  /// Null if atomics need a lock.
  virtual AtomicProtocol* atomics() { return nullptr; }
  /// Null if a copy is never stale.
  virtual const CopyView* copies() const { return nullptr; }

  // For pages that the program has freed. Both have the page mutex, and must not wait.
  /// Drops the copies of these closed pages. From now on the node only answers messages about them.
  virtual Traffic seal(PageRun run) = 0;
  /// No message about these sealed pages is under way. They become as they were at the start.
  virtual void forget(PageRun run) = 0;
};

/// Throws `std::invalid_argument` for an unknown name.
std::unique_ptr<BuiltInProtocol> make_built_in(std::string_view name, const ProtocolParts& parts);

std::unique_ptr<BuiltInProtocol> make_lrc(const ProtocolParts& parts);
std::unique_ptr<BuiltInProtocol> make_sc(const ProtocolParts& parts);

}  // namespace edgedsm
