// What a coherence protocol must do, and what it is given to do it with. The built-in protocols
// and a researcher's library both use this interface, and both run in the simulator.
//
// A protocol runs inside the fault handler and the transport's callbacks. So, once constructed, it
// must not call malloc or stdio, touch the program's view of memory, or wait with a mutex held.
#pragma once

#include "edgedsm/diff_sender.hpp"
#include "multiedge/setting.hpp"

namespace edgedsm {

/// A protocol's own settings, which `--protocol-options NAME=VALUE,...` gives.
class Options {
 public:
  virtual ~Options() = default;
  /// Sets the field now if the user gave a value, and records it for the statistics. For set-up
  /// only. Throws if the value is bad.
  virtual void add(const multiedge::Setting& setting) = 0;
};

/// Ends the job, naming this node and `cause`.
[[noreturn]] void fail(std::string_view cause);

/// Handler numbers from here to 63, and region numbers from here to 39, are the protocol's own.
inline constexpr std::uint8_t first_protocol_id = 32;

struct ProtocolParts {
  /// It is not yet connected while the protocol is constructed, so add handlers and regions then.
  Fabric& fabric;
  Waiter& waiter;
  Probe& probe;
  NodeMemory& memory;
  Homes& homes;
  DiffSender& diffs;
  Options& options;
};

/// What a node may have under way about pages that it has sealed.
enum class Traffic : std::uint8_t {
  none,
  /// Messages of its own, which may not have arrived.
  sent,
  /// Answers that it has yet to get. The node is then asked to seal the pages again.
  awaited,
};

class AtomicProtocol;
class CopyView;
class Pager;

/// The nodes that are in one barrier.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;
  /// Returns once each of them has called it, with their stamps read and their `votes` or-ed.
  /// If a worker starts or ends meanwhile, the barrier can be called off. This then returns zero at
  /// once, `whole_job` turns false, and the workers meet again by `release` and `acquire`.
  virtual std::uint32_t meet(std::uint32_t votes) = 0;
  /// Once they have met, this is the same whenever this node's workers come to the barrier from the
  /// same places in the program, or start the same parallel region.
  virtual std::uint64_t name() const = 0;
  /// Whether they are all of the job's nodes.
  virtual bool whole_job() const = 0;
  /// Whether the program has threads or signal handlers here, which the barrier does not stop.
  virtual bool other_threads() const = 0;
  /// Whether this is the start of a parallel region, before which only node 0 has run the program.
  /// The nodes may then all call `pass_on_fork` in place of `meet`, and only node 0 need release.
  virtual bool is_fork() const = 0;
  /// Returns once node 0 has called it, with that node's stamp read.
  virtual void pass_on_fork() = 0;
};

inline constexpr std::size_t max_stamp_bytes = 16 * 1024;

/// Any thread may call any of these at any time. Two nodes synchronise by
/// `release` and `write_stamp` on one, then `read_stamp` and `acquire` on the other. Nodes in
/// between only read and write stamps, and workers of one node may synchronise with no call at all.
class Protocol {
 public:
  virtual ~Protocol() = default;

  /// Gives the program `wanted` access to the page. May wait.
  virtual void fault(Page page, Access wanted) = 0;
  /// Publishes this node's writes. Must not wait; the runtime flushes the fabric afterwards.
  virtual void release() {}
  /// Writes what `to` needs to see all that this node has released or heard of, and returns its
  /// size. Must not wait.
  virtual std::size_t write_stamp(NodeId /*to*/, Bytes /*stamp*/) { return 0; }
  /// Must not wait.
  virtual void read_stamp(NodeId /*from*/, ConstBytes /*stamp*/) {}
  /// Makes visible every write that the stamps read so far stand for. May wait.
  virtual void acquire() {}
  /// Called once a node, when all its workers have arrived at a barrier of all workers.
  virtual void barrier(Rendezvous& nodes) {
    release();
    nodes.meet(0);
    acquire();
  }
  /// A release by a node that waits for a lock, so that its hand-over will have less to do. Returns
  /// whether the other waiters should hear of it now, since it will take them long to acquire.
  virtual bool release_ahead() {
    release();
    return false;
  }
  /// A peer is about to read these pages from this node's copy. Must not wait.
  virtual void before_read(PageRun /*run*/) {}
  /// The bytes of that read have been copied. Must not wait.
  virtual void after_read(PageRun /*run*/) {}
  /// A hint that the program will read these pages. May wait.
  virtual void prefetch(PageRun /*run*/) {}
  /// From now on, nodes may write a word of this page in an order that no stamp records.
  virtual void expect_races(Page /*page*/) {}

  // Every node takes the pages that the program has freed through these two. Neither may wait.
  /// Closes the pages and drops their copies. From now on the node only answers messages about
  /// them.
  virtual Traffic seal(PageRun run) = 0;
  /// No message about these sealed pages is under way on any node. The runtime has zeroed them and
  /// forgotten their homes, and they must become as they were at the start.
  virtual void forget(PageRun run) = 0;

  // These three types are the runtime's own, so a library leaves them null.
  /// If this is null, an atomic is a plain access under a lock.
  virtual AtomicProtocol* atomics() { return nullptr; }
  /// If this is null, a worker that spins on a stale copy is not rescued.
  virtual CopyView* copies() { return nullptr; }
  /// If this is null, the job ends when a node's memory is full.
  virtual Pager* pager() { return nullptr; }
};

/// Changes whenever a protocol's library must be rebuilt.
inline constexpr std::uint32_t protocol_interface = 2;

/// What `--protocol PATH.so` looks for in the library.
struct ProtocolEntry {
  std::uint32_t interface;
  Protocol* (*make)(const ProtocolParts&);
};

}  // namespace edgedsm

/// Makes `Class`, which is constructed from `const ProtocolParts&`, the library's protocol.
#define EDGEDSM_PROTOCOL(Class)                                                                    \
  extern "C" [[gnu::visibility("default")]] const edgedsm::ProtocolEntry edgedsm_protocol {        \
    edgedsm::protocol_interface,                                                                   \
        [](const edgedsm::ProtocolParts& parts) -> edgedsm::Protocol* { return new Class(parts); } \
  }
