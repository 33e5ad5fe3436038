#include "driver/job/control.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace multiedge::control {
namespace {

void check_length(std::size_t bytes) {
  if (bytes <= max_message_body) return;
  throw std::length_error(fmt::format(
      "a message on the control channel has {} bytes; the limit is {}", bytes, max_message_body));
}

}  // namespace

Channel::~Channel() { ::close(socket_); }

void Channel::send(Kind kind, std::string_view body) {
  check_length(body.size());
  const auto queue = [&](Kind packet_kind, std::string_view piece) {
    outbox_.emplace_back(1, static_cast<char>(packet_kind)).append(piece);
  };
  for (; body.size() > max_packet_body; body.remove_prefix(max_packet_body)) {
    queue(Kind::part, body.substr(0, max_packet_body));
  }
  queue(kind, body);
  flush();
}

void Channel::flush() {
  while (!outbox_.empty()) {
    const std::string& packet = outbox_.front();
    if (::send(socket_, packet.data(), packet.size(), MSG_NOSIGNAL) >= 0) {
      outbox_.pop_front();
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != EINTR) {
      outbox_.clear();  // The other end has gone, which `receive` finds out.
    }
  }
}

void Channel::send_failure(std::string_view cause) const {
  Kind kind = Kind::failure;
  std::array<iovec, 2> pieces{
      {{&kind, 1}, {const_cast<char*>(cause.data()), std::min(cause.size(), max_packet_body)}}};
  const msghdr packet{.msg_iov = pieces.data(), .msg_iovlen = pieces.size()};
  while (::sendmsg(socket_, &packet, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

void Channel::send_post(char feed, std::span<const std::span<const std::byte>> parts) const {
  std::array head{static_cast<char>(Kind::post), feed};
  std::array<iovec, 5> pieces{{{head.data(), head.size()}}};
  msghdr packet{.msg_iov = pieces.data(), .msg_iovlen = 1};
  for (const std::span<const std::byte> part : parts) {
    pieces.at(packet.msg_iovlen++) = {const_cast<std::byte*>(part.data()), part.size()};
  }
  while (::sendmsg(socket_, &packet, MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

std::optional<Message> Channel::receive() {
  std::string packet(1 + max_packet_body, '\0');
  while (open_) {
    const ssize_t bytes = ::recv(socket_, packet.data(), packet.size(), 0);
    // A reset only says that the other end left something unread. What it sent is still queued.
    if (bytes < 0 && (errno == EINTR || errno == ECONNRESET)) continue;
    if (bytes < 0 && errno == EAGAIN) break;
    if (bytes <= 0) {
      open_ = false;
      break;
    }
    const auto kind = static_cast<Kind>(packet[0]);
    const std::string_view body(packet.data() + 1, bytes - 1);
    if (kind == Kind::failure || kind == Kind::post) return Message{kind, std::string(body)};
    check_length(parts_.size() + body.size());
    parts_ += body;
    if (kind != Kind::part) return Message{kind, std::exchange(parts_, {})};
  }
  return std::nullopt;
}

std::string pack(std::span<const std::string> shares) {
  std::string packed;
  for (const std::string& share : shares) {
    const auto bytes = static_cast<std::uint32_t>(share.size());
    packed.append(reinterpret_cast<const char*>(&bytes), sizeof bytes).append(share);
  }
  return packed;
}

std::vector<std::string> unpack(std::string_view packed) {
  std::vector<std::string> shares;
  std::uint32_t bytes = 0;
  while (packed.size() >= sizeof bytes) {
    std::memcpy(&bytes, packed.data(), sizeof bytes);
    if (bytes > packed.size() - sizeof bytes) break;
    shares.emplace_back(packed.substr(sizeof bytes, bytes));
    packed.remove_prefix(sizeof bytes + bytes);
  }
  if (!packed.empty()) throw std::runtime_error("the launcher's answer is cut short");
  return shares;
}

}  // namespace multiedge::control
