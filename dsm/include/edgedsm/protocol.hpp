// What a coherence protocol must do, and what it is given to do it with.
//
// A protocol runs inside the fault handler and the transport's callbacks. So, once constructed, it
// must not call malloc or stdio, touch the program's view of memory, or wait with the mutex held.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string_view>

#include "edgedsm/pages.hpp"
#include "multiedge/endpoint.hpp"
#include "multiedge/setting.hpp"

namespace edgedsm {

using multiedge::Bytes;
using multiedge::ConstBytes;
using multiedge::index;
using multiedge::node_id;
using multiedge::NodeId;

enum class Access : std::uint8_t { none, read, write };

/// This node's copy of shared memory. `access` and `set_access` need the mutex.
class Memory {
 public:
  virtual ~Memory() = default;
  virtual std::size_t page_bytes() const = 0;
  virtual std::size_t pages() const = 0;
  /// The runtime's view of the pages, which is always writable.
  virtual Bytes data(PageRun run) const = 0;
  /// Where a peer's copy of the page is, for remote reads and writes.
  virtual multiedge::RemoteAddress remote(Page page) const = 0;
  /// What the program may do without a fault; at first, nothing. It may drop to `none` during any
  /// `set_access`, so a fault can come for a page that the protocol had opened.
  virtual Access access(Page page) const = 0;
  virtual void set_access(PageRun run, Access access) = 0;
  /// Gives the runtime's view memory for these pages now, in one step, ahead of a fetch.
  virtual void populate(PageRun run) = 0;
};

/// Which node is each page's home. A home holds the page's first contents.
class Homes {
 public:
  virtual ~Homes() = default;
  /// Empty until this node has found or learnt it.
  virtual std::optional<NodeId> known(Page page) const = 0;
  /// Waits until the first page's home is known. If it has none, the home policy gives it one, and
  /// with it the rest of the run, up to the first page that has a home.
  virtual void find(PageRun run) = 0;
  /// Takes the word of a node that knows, for pages whose home is unknown here.
  virtual void learn(PageRun run, NodeId home) = 0;
  /// Every node must record a move before any uses the pages again.
  virtual void move(PageRun run, NodeId home) = 0;
};

/// Twins, and the diffs made against them. Every call needs the mutex.
class Diffs {
 public:
  virtual ~Diffs() = default;
  virtual std::byte* make_twin(Page page) = 0;
  virtual void drop_twin(std::byte* twin) = 0;
  /// Writes to `home`, unfenced, exactly the bytes that differ from the twin, and brings the twin
  /// up to date. The program may be writing the page meanwhile. Returns how many bytes differed.
  virtual std::size_t send(Page page, std::byte* twin, NodeId home) = 0;
  /// Issues what `send` has held back for packing. Call it before a fenced operation.
  virtual void finish() = 0;
};

class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

class Counters {
 public:
  virtual ~Counters() = default;
  /// The counter that the statistics show under `dsm`, made on first use. For set-up only.
  virtual Counter& named(std::string_view name) = 0;
};

/// A protocol's own settings, which `--protocol-options NAME=VALUE,...` gives.
class Options {
 public:
  virtual ~Options() = default;
  /// Sets the field now if the user gave a value, and records it for the statistics. For set-up
  /// only. Throws if the value is bad.
  virtual void add(const multiedge::Setting& setting) = 0;
};

/// Add one to an operation's flags, and the statistics show its bytes under that cause. Answers to
/// remote reads count as pages, and operations with no cause as `other`.
namespace traffic {
inline constexpr multiedge::Flags other = multiedge::tagged(0);
inline constexpr multiedge::Flags page = multiedge::tagged(1);
inline constexpr multiedge::Flags diff = multiedge::tagged(2);
inline constexpr multiedge::Flags notice = multiedge::tagged(3);
inline constexpr multiedge::Flags lock = multiedge::tagged(4);
inline constexpr multiedge::Flags barrier = multiedge::tagged(5);
}  // namespace traffic

enum class Activity : std::uint8_t { compute, data, lock, barrier, protocol };

/// Books the calling worker's time to `activity` while it lives.
class TimeAs {
 public:
  explicit TimeAs(Activity activity);
  ~TimeAs();
  TimeAs(const TimeAs&) = delete;
  TimeAs& operator=(const TimeAs&) = delete;

 private:
  Activity outer_;
};

/// Ends the job, naming this node and `cause`.
[[noreturn]] void fail(std::string_view cause);

/// Handler and region numbers from here to 63 are the protocol's own.
inline constexpr std::uint8_t first_protocol_id = 32;

struct Services {
  /// Not yet connected while the protocol is constructed: add handlers and regions then.
  multiedge::Endpoint& endpoint;
  Memory& memory;
  Homes& homes;
  Diffs& diffs;
  Counters& counters;
  Options& options;
  std::mutex& mutex;
};

/// The nodes that are in one barrier.
class Rendezvous {
 public:
  virtual ~Rendezvous() = default;
  /// Returns once each of them has called it, with their stamps read and their `votes` or-ed.
  virtual std::uint32_t meet(std::uint32_t votes) = 0;
  /// Whether they are all of the job's nodes.
  virtual bool whole_job() const = 0;
  /// Whether the program has threads or signal handlers here, which the barrier does not stop.
  virtual bool other_threads() const = 0;
};

inline constexpr std::size_t max_stamp_bytes = 16 * 1024;

/// Any thread may call any of these, without the mutex. Synchronisation between two nodes is:
/// `release` and `write_stamp` on one, then `read_stamp` and `acquire` on the other. Nodes in
/// between only read and write stamps, and workers of one node may synchronise with no call at all.
class Protocol {
 public:
  virtual ~Protocol() = default;

  /// Gives the program `wanted` access to the page. May wait.
  virtual void fault(Page page, Access wanted) = 0;
  /// Publishes this node's writes. Must not wait; the runtime flushes the endpoint afterwards.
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
  /// A peer is about to read these pages from this node's copy. Must not wait.
  virtual void before_read(PageRun /*run*/) {}
  /// A hint that the program will read these pages. May wait.
  virtual void prefetch(PageRun /*run*/) {}
};

/// Changes whenever a protocol's library must be rebuilt.
inline constexpr std::uint32_t protocol_interface = 1;

/// What `--protocol PATH.so` looks for in the library.
struct ProtocolEntry {
  std::uint32_t interface;
  Protocol* (*make)(const Services&);
};

}  // namespace edgedsm

/// Makes `Class`, which is constructed from `const Services&`, the library's protocol.
#define EDGEDSM_PROTOCOL(Class)                                                                \
  extern "C" [[gnu::visibility("default")]] const edgedsm::ProtocolEntry edgedsm_protocol {    \
    edgedsm::protocol_interface, [](const edgedsm::Services& services) -> edgedsm::Protocol* { \
      return new Class(services);                                                              \
    }                                                                                          \
  }
