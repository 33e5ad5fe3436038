// The line between the launcher and its agent on one host: ssh's stdin and stdout.
//
// The agent begins with a greeting, a line of text that every version can read. Notes follow.
#pragma once

#include <poll.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "system.hpp"

namespace edgedsm::command {

inline constexpr std::string_view greeting = "edgedsm agent ";
/// Follows the greeting. The last number counts changes to the notes.
inline constexpr std::string_view agent_version = EDGEDSM_VERSION " (protocol 2)";

/// How much of a standard stream may be on its way. The line is thus always read, and a slow reader
/// at either end is not mistaken for a dead host.
inline constexpr std::size_t stream_window_bytes = std::size_t{1} << 20;

enum class Topic : std::uint32_t {
  // Either way.
  alive,
  /// Of the node in `number`: its kind, then its body.
  control,
  /// Bytes of the standard stream in `number`. None at all end stdin.
  stream,
  /// `number` more bytes of the other end's streams have been written, or for stdin read by node 0.
  taken,
  // To the agent.
  order,
  start,
  signal,
  end,
  // From the agent.
  ready,
  /// Of the node in `number`: the status from `waitpid`, in decimal.
  ending,
  /// The exit status in `number`, and the cause.
  failure,
  ended,
};

struct Note {
  Topic topic;
  std::uint32_t number;
  std::string body;
};

/// What a host is to run.
struct Order {
  std::size_t nodes = 0;
  std::size_t first_node = 0;
  std::size_t nodes_here = 0;
  double timeout = 0;
  std::string folder;
  /// Each is `NAME=VALUE`.
  std::vector<std::string> environment;
  /// An empty name stands for the host's own `edgedsm`.
  std::vector<std::string> command;
  /// The launcher's `ulimit -s`, in bytes.
  std::uint64_t stack_limit = 0;
  /// Whether the launcher sends no more of stdin until node 0 has read what it has sent.
  bool paces_input = false;

  std::string encode() const;
  static Order decode(std::string_view encoded);
};

/// Bytes on their way to a descriptor that does not block. They are dropped if its reader has gone.
class Outflow {
 public:
  explicit Outflow(Descriptor file);
  void add(std::string_view bytes) { waiting_ += bytes; }
  /// Gives how many bytes have left.
  std::size_t flush();
  bool empty() const { return waiting_.empty(); }
  int descriptor() const { return file_.get(); }
  void prepare_wait(std::vector<pollfd>& polled) const;

 private:
  Descriptor file_;
  std::string waiting_;
};

/// A descriptor that does not block, read until it ends.
class Inflow {
 public:
  explicit Inflow(Descriptor file);
  /// What is there now, up to a pipe's content. A write to a pipe is thus not split.
  std::string read();
  bool open() const { return static_cast<bool>(file_); }
  void prepare_wait(std::vector<pollfd>& polled) const;

 private:
  Descriptor file_;
};

struct Pipe {
  Pipe();
  Descriptor reader;
  Descriptor writer;
};

/// Either end. No call blocks.
class Line {
 public:
  Line(Descriptor in, Descriptor out) : in_(std::move(in)), out_(std::move(out)) {}

  void greet();
  /// The other end's version, once it has come. What a login script prints before it is skipped.
  std::optional<std::string> receive_greeting();
  void send(Topic topic, std::size_t number = 0, std::string_view body = {});
  std::optional<Note> receive();

  /// Moves bytes both ways.
  void pump();
  /// Says `alive` if that is due, and gives the seconds until it is due again.
  double keep_alive(double timeout);
  void prepare_wait(std::vector<pollfd>& polled) const;
  bool open() const { return in_.open(); }
  bool backlogged() const { return !out_.empty(); }
  double silent_seconds() const;

 private:
  Inflow in_;
  Outflow out_;
  std::string received_;
  double heard_at_ = 0;
  double alive_due_ = 0;
};

}  // namespace edgedsm::command
