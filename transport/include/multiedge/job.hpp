// Who the peers are, and the line to whatever started them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "multiedge/feed.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

/// A node's view of its job. It carries start-up addresses and reports, never a program's data.
class Job {
 public:
  using Key = std::array<std::uint8_t, 32>;

  virtual ~Job() = default;

  /// The job that this process was started in. Without a launcher, a job of one node.
  static std::unique_ptr<Job> join();
  /// Whether srun, mpirun or the like started this process. Ask before joining.
  static bool is_scheduled();

  virtual NodeId self() const = 0;
  virtual std::size_t nodes() const = 0;
  /// How many nodes share this host's cores, and which of them this is.
  virtual std::size_t nodes_on_host() const = 0;
  virtual std::size_t index_on_host() const = 0;
  /// False where the launcher made the links, so that there is nothing to find out about them.
  virtual bool is_on_real_hosts() const { return false; }

  /// Collective: gives `mine` to every node, and returns what each gave, in node order.
  virtual std::vector<std::string> exchange(std::string_view mine) = 0;
  /// Collective: a new random key that only the job's nodes know. As it stands, this relies on
  /// nobody else being able to read an exchange.
  virtual Key share_key();
  /// Collective: the process is about to execute a program, which will join this job in its place.
  /// No endpoint may have been made. Throws if this kind of job does not allow it.
  virtual void leave_for_restart();
  /// Hands over this node's statistics, a JSON object, and so says that it ends in good order.
  virtual void report(std::string_view json) = 0;
  /// Whether the launcher takes this feed. Only `edgedsm run` takes any.
  virtual bool wants(Feed /*feed*/) const { return false; }
  /// Sends up to four parts, of `max_post_bytes` in all, as one. It waits if the launcher is
  /// behind. Safe in a signal handler.
  virtual void post(Feed /*feed*/, std::span<const ConstBytes> /*parts*/) {}
  /// Ends the whole job, naming this node and `cause`. Safe in a signal handler.
  [[noreturn]] virtual void fail(std::string_view cause) = 0;
};

}  // namespace multiedge
