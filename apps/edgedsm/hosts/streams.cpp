#include "hosts/streams.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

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

InputRelay::InputRelay() {
  struct stat input{};
  checked(::fstat(STDIN_FILENO, &input), "cannot read stdin");
  if (S_ISREG(input.st_mode) && ::lseek(STDIN_FILENO, 0, SEEK_CUR) >= 0) source_ = Source::file;
  if (S_ISFIFO(input.st_mode)) source_ = Source::pipe;
}

bool InputRelay::wants_more() const {
  // Reading its terminal would stop a job in the background.
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return !ended_ && under_way_ < (is_paced() ? 1 : stream_window_bytes) &&
         (foreground < 0 || foreground == ::getpgrp());
}

void InputRelay::prepare_wait(std::vector<pollfd>& polled) const {
  if (wants_more()) polled.push_back({.fd = STDIN_FILENO, .events = POLLIN});
}

ssize_t InputRelay::look_ahead(std::span<char> buffer) const {
  if (source_ == Source::file) {
    const off_t next = ::lseek(STDIN_FILENO, 0, SEEK_CUR) + static_cast<off_t>(under_way_);
    return ::pread(STDIN_FILENO, buffer.data(), buffer.size(), next);
  }
  if (source_ == Source::other) return ::read(STDIN_FILENO, buffer.data(), buffer.size());
  const Pipe copy;
  const ssize_t bytes = ::tee(STDIN_FILENO, copy.writer.get(), buffer.size(), SPLICE_F_NONBLOCK);
  return bytes <= 0 ? bytes : ::read(copy.reader.get(), buffer.data(), buffer.size());
}

void InputRelay::on_taken(std::size_t bytes) {
  under_way_ -= bytes;
  if (source_ == Source::file) ::lseek(STDIN_FILENO, static_cast<off_t>(bytes), SEEK_CUR);
  if (source_ != Source::pipe || !is_ready(STDIN_FILENO, POLLIN)) return;
  std::string seen(bytes, '\0');
  checked(::read(STDIN_FILENO, seen.data(), seen.size()), "cannot read stdin");
}

void InputRelay::forward(Line& line) {
  if (!wants_more() || !is_ready(STDIN_FILENO, POLLIN)) return;
  std::array<char, 65536> buffer;
  const ssize_t result = look_ahead(buffer);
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
