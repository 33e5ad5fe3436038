// The control channel between a launcher and a node: a sequenced-packet socket that the node
// inherits. Each packet is one byte of kind and a body.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace multiedge::control {

// What a launcher puts in a node's environment.
inline constexpr const char* socket_variable = "EDGEDSM_CONTROL_FD";
inline constexpr const char* node_variable = "EDGEDSM_NODE";
inline constexpr const char* nodes_variable = "EDGEDSM_NODES";
inline constexpr const char* nodes_on_host_variable = "EDGEDSM_NODES_ON_HOST";
inline constexpr const char* index_on_host_variable = "EDGEDSM_INDEX_ON_HOST";
/// Only on a real cluster: the name of the host.
inline constexpr const char* host_variable = "EDGEDSM_HOST";
/// The letters of the feeds that the launcher takes.
inline constexpr const char* feeds_variable = "EDGEDSM_FEEDS";

inline constexpr std::size_t max_packet_body = std::size_t{32} << 10;
inline constexpr std::size_t max_message_body = std::size_t{64} << 20;

enum class Kind : char {
  joined = 'J',
  /// From a node, its share; from the launcher, all shares as `pack` writes them.
  exchange = 'X',
  report = 'R',
  /// Always one packet, so it may cut into another thread's long message.
  failure = 'F',
  /// A feed's letter and its bytes. Always one packet too.
  post = 'P',
  /// A leading piece of a long message. `receive` never returns it.
  part = '+',
};

struct Message {
  Kind kind;
  std::string body;
};

/// Either end. It owns the socket, and blocks or not as the socket does.
class Channel {
 public:
  explicit Channel(int socket) : socket_(socket) {}
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int socket() const { return socket_; }
  /// False once the other end has gone and all that it sent has been received.
  bool open() const { return open_; }

  /// What the socket does not take at once waits for `flush`. Throws if `body` is too long.
  void send(Kind kind, std::string_view body);
  void flush();
  bool backlogged() const { return !outbox_.empty(); }
  /// Safe in a signal handler. A long `cause` is cut short.
  void send_failure(std::string_view cause) const;
  /// Safe in a signal handler too. It takes up to four parts.
  void send_post(char feed, std::span<const std::span<const std::byte>> parts) const;

  /// The next whole message, if there is one.
  std::optional<Message> receive();

 private:
  int socket_;
  bool open_ = true;
  std::string parts_;
  std::deque<std::string> outbox_;
};

std::string pack(std::span<const std::string> shares);
std::vector<std::string> unpack(std::string_view packed);

}  // namespace multiedge::control
