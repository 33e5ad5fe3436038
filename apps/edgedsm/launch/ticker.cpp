#include "launch/ticker.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>
#include <string_view>

#include "launch/units.hpp"

namespace edgedsm::command {
namespace {

constexpr double first_tick_seconds = 2;

bool terminal_moves_cursor() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

bool in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

Ticker::Ticker(Cluster& cluster, bool wanted)
    : cluster_(cluster), due_(wanted && terminal_moves_cursor() ? first_tick_seconds : never) {}

Ticker::~Ticker() {
  if (drawn_ && !in_background()) std::fputs("\033[K", stderr);
}

double Ticker::advance(double seconds) {
  if (seconds < due_) return due_;
  due_ = std::floor(seconds) + 1;
  if (in_background()) return due_;

  double sent = 0;
  for (const auto& node : cluster_.counters()) {
    for (const KernelCounters& link : node) sent += static_cast<double>(link.tx_bytes);
  }
  const std::string text = fmt::format("  [running {} s{}]", std::floor(seconds),
                                       sent > 0 ? ", " + in_bytes(sent) + " sent" : "");
  if (const std::size_t columns = terminal_columns(); columns > text.size()) {
    std::fputs(fmt::format("\0337\033[{}G\033[2m{}\0338", columns - text.size(), text).c_str(),
               stderr);
    drawn_ = true;
  }
  return due_;
}

}  // namespace edgedsm::command
