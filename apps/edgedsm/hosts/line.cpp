#include "hosts/line.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "driver/job/control.hpp"
#include "launch/nodes.hpp"

namespace edgedsm::command {
namespace {

namespace control = multiedge::control;

struct Head {
  Topic topic;
  std::uint32_t number;
  std::uint32_t body_bytes;
};

Descriptor never_blocking(Descriptor file) {
  checked(::fcntl(file.get(), F_SETFL, O_NONBLOCK), "cannot set up a pipe");
  return file;
}

}  // namespace

std::string Order::encode() const {
  return control::pack(std::array{
      std::to_string(nodes), std::to_string(first_node), std::to_string(nodes_here),
      std::to_string(timeout), folder, control::pack(environment), control::pack(command),
      std::to_string(stack_limit), std::to_string(paces_input ? 1 : 0)});
}

Order Order::decode(std::string_view encoded) {
  const std::vector<std::string> fields = control::unpack(encoded);
  return {std::stoul(fields.at(0)),
          std::stoul(fields.at(1)),
          std::stoul(fields.at(2)),
          std::stod(fields.at(3)),
          fields.at(4),
          control::unpack(fields.at(5)),
          control::unpack(fields.at(6)),
          std::stoull(fields.at(7)),
          fields.at(8) == "1"};
}

Outflow::Outflow(Descriptor file) : file_(never_blocking(std::move(file))) {}

std::size_t Outflow::flush() {
  if (waiting_.empty()) return 0;
  const ssize_t written = ::write(file_.get(), waiting_.data(), waiting_.size());
  if (written < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
  const std::size_t gone = written < 0 ? waiting_.size() : written;
  waiting_.erase(0, gone);
  return gone;
}

void Outflow::prepare_wait(std::vector<pollfd>& polled) const {
  if (!empty()) polled.push_back({.fd = file_.get(), .events = POLLOUT});
}

Inflow::Inflow(Descriptor file) : file_(never_blocking(std::move(file))) {}

std::string Inflow::read() {
  if (!open()) return {};
  std::array<char, 65536> buffer;
  const ssize_t bytes = ::read(file_.get(), buffer.data(), buffer.size());
  if (bytes > 0) return {buffer.data(), static_cast<std::size_t>(bytes)};
  if (bytes == 0 || (errno != EAGAIN && errno != EINTR)) file_.close();
  return {};
}

void Inflow::prepare_wait(std::vector<pollfd>& polled) const {
  if (open()) polled.push_back({.fd = file_.get(), .events = POLLIN});
}

Pipe::Pipe() {
  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  reader = Descriptor(ends[0]);
  writer = Descriptor(ends[1]);
}

void Line::greet() {
  out_.add(fmt::format("{}{}\n", greeting, agent_version));
  out_.flush();
  heard_at_ = clock_seconds();
}

std::optional<std::string> Line::receive_greeting() {
  constexpr std::size_t longest_greeting = 256;
  const std::size_t start = received_.find(greeting);
  const std::size_t end = received_.find('\n', start);
  if (end == std::string::npos) {
    received_.erase(0, received_.size() - std::min(received_.size(), longest_greeting));
    return std::nullopt;
  }
  std::string version = received_.substr(0, end).substr(start + greeting.size());
  received_.erase(0, end + 1);
  return version;
}

void Line::send(Topic topic, std::size_t number, std::string_view body) {
  const Head head{topic, static_cast<std::uint32_t>(number),
                  static_cast<std::uint32_t>(body.size())};
  out_.add({reinterpret_cast<const char*>(&head), sizeof head});
  out_.add(body);
  out_.flush();
}

std::optional<Note> Line::receive() {
  Head head{};
  if (received_.size() < sizeof head) return std::nullopt;
  std::memcpy(&head, received_.data(), sizeof head);
  if (head.topic > Topic::ended || head.body_bytes > control::max_message_body + 1) {
    throw std::runtime_error("something else writes to ssh's stream, perhaps a login script");
  }
  if (received_.size() < sizeof head + head.body_bytes) return std::nullopt;
  Note note{head.topic, head.number, received_.substr(sizeof head, head.body_bytes)};
  received_.erase(0, sizeof head + head.body_bytes);
  return note;
}

void Line::pump() {
  out_.flush();
  const std::string bytes = in_.read();
  if (!bytes.empty()) heard_at_ = clock_seconds();
  received_ += bytes;
}

double Line::keep_alive(double timeout) {
  constexpr double beats_per_timeout = 12;
  const double now = clock_seconds();
  if (now >= alive_due_) {
    if (!backlogged()) send(Topic::alive);
    alive_due_ = now + std::min(timeout / beats_per_timeout, 1.0);
  }
  return alive_due_ - now;
}

void Line::prepare_wait(std::vector<pollfd>& polled) const {
  in_.prepare_wait(polled);
  out_.prepare_wait(polled);
}

double Line::silent_seconds() const { return clock_seconds() - heard_at_; }

}  // namespace edgedsm::command
