#include "hosts/streams.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstring>

namespace edgedsm::command {
namespace {

bool is_ready(int stream, short event) {
  pollfd polled{.fd = stream, .events = event};
  return ::poll(&polled, 1, 0) > 0;
}

}  // namespace

bool InputRelay::wants_more() const {
  // Reading its terminal would stop a job in the background.
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return !ended_ && under_way_ < stream_window_bytes &&
         (foreground < 0 || foreground == ::getpgrp());
}

void InputRelay::prepare_wait(std::vector<pollfd>& polled) const {
  if (wants_more()) polled.push_back({.fd = STDIN_FILENO, .events = POLLIN});
}

void InputRelay::forward(Line& line) {
  if (!wants_more() || !is_ready(STDIN_FILENO, POLLIN)) return;
  std::array<char, 65536> buffer;
  const ssize_t result = ::read(STDIN_FILENO, buffer.data(), buffer.size());
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) return;
  // nohup leaves a stdin that is open for writing only.
  if (result < 0 && errno != EBADF) checked(result, "cannot read stdin");
  const std::size_t bytes = std::max<ssize_t>(result, 0);
  line.send(Topic::stream, STDIN_FILENO, {buffer.data(), bytes});
  under_way_ += bytes;
  ended_ = bytes == 0;
}

void OutputRelay::add(Line& line, int stream, std::string bytes) {
  pieces_.push_back({&line, stream, std::move(bytes)});
}

void OutputRelay::prepare_wait(std::vector<pollfd>& polled) const {
  if (!empty()) polled.push_back({.fd = pieces_.front().stream, .events = POLLOUT});
}

void OutputRelay::flush() {
  while (!empty()) {
    Piece& piece = pieces_.front();
    const unsigned bit = 1U << piece.stream;
    if (piece.written == piece.bytes.size() || (broken_ & bit) != 0) {
      piece.line->send(Topic::taken, piece.bytes.size());
      pieces_.pop_front();
      continue;
    }
    if (!is_ready(piece.stream, POLLOUT)) return;
    // A pipe that is ready takes this much without blocking.
    const std::size_t most = std::min<std::size_t>(piece.bytes.size() - piece.written, PIPE_BUF);
    if (const ssize_t bytes = ::write(piece.stream, &piece.bytes[piece.written], most);
        bytes >= 0) {
      piece.written += bytes;
    } else if (const int error = errno; error != EAGAIN && error != EINTR) {
      broken_ |= bit;
      throw Error(error == EPIPE ? status::of_signal(SIGPIPE) : status::failure,
                  fmt::format("cannot write the nodes' output: {}", std::strerror(error)));
    }
  }
}

}  // namespace edgedsm::command
