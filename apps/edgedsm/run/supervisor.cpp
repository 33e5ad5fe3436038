#include "run/supervisor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>

#include "run/ticker.hpp"

namespace edgedsm::command {
namespace {

namespace control = multiedge::control;
using Clock = std::chrono::steady_clock;

/// How long nodes get, after SIGQUIT, to print what they wait for.
constexpr double quit_seconds = 0.5;

struct Node {
  NodeProcess process;
  bool running = true;
  /// It has joined the job, and has not reported since.
  bool owes_report = false;
  /// Its part of the exchange that is under way.
  std::optional<std::string> share;
  int status = 0;
};

class Supervisor {
 public:
  Supervisor(const Launch& launch, const Watch& watch, const Supervision& supervision)
      : launch_(launch),
        watch_(watch),
        timeout_(supervision.timeout),
        ticker_(launch.cluster, supervision.shows_life) {
    outcome_.reports.resize(launch.nodes);
  }

  Outcome run() {
    try {
      while (nodes_.size() < launch_.nodes) nodes_.push_back({start_node(launch_, nodes_.size())});
      while (!over()) step();
    } catch (const std::exception& error) {
      outcome_.fail(status::failure, error.what());
    }
    outcome_.seconds = seconds();
    signal_nodes(SIGKILL);
    end_descendants();
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].status != 0) fail_by_status(node);
    }
    return std::move(outcome_);
  }

 private:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  bool over() const {
    if (std::ranges::none_of(nodes_, &Node::running)) return true;
    return outcome_.status != 0 && (quit_ends_ == never || seconds() >= quit_ends_);
  }

  void step() {
    const double now = seconds();
    wait(std::min({launch_.cluster.advance(now), ticker_.advance(now), timeout_, quit_ends_}) -
         now);
    read_signals();
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (polled_[node].revents != 0) serve(node);
    }
    reap();
    settle_exchange();
    if (polled_.back().revents != 0) {
      outcome_.fail(status::of_signal(SIGKILL), "the command was killed");
      quit_ends_ = never;
    }
    if (seconds() >= timeout_) {
      quit(status::timeout,
           fmt::format("the job was still running after --timeout {} s", timeout_));
      signal_nodes(SIGQUIT);
    }
  }

  void wait(double longest_seconds) {
    polled_.clear();
    for (const Node& node : nodes_) {
      const control::Channel& channel = *node.process.channel;
      polled_.push_back(
          {.fd = channel.open() ? channel.socket() : -1,
           .events = static_cast<short>(POLLIN | (channel.backlogged() ? POLLOUT : 0))});
    }
    polled_.push_back({.fd = watch_.signals.get(), .events = POLLIN});
    polled_.push_back({.fd = watch_.lifeline.get(), .events = POLLIN});
    const auto ms = static_cast<int>(std::ceil(std::clamp(longest_seconds, 0.0, 3600.0) * 1000));
    if (::poll(polled_.data(), polled_.size(), ms) < 0 && errno != EINTR) {
      checked(-1, "cannot wait for the nodes");
    }
  }

  void read_signals() {
    for (signalfd_siginfo signal{}; ::read(watch_.signals.get(), &signal, sizeof signal) > 0;) {
      const auto number = static_cast<int>(signal.ssi_signo);
      if (number == SIGCHLD || outcome_.status != 0) continue;
      const std::string cause = "interrupted by " + describe_signal(number);
      if (number != SIGQUIT) {
        outcome_.fail(status::of_signal(number), cause);
        continue;
      }
      quit(status::of_signal(number), cause);
      // A terminal has signalled the nodes already.
      if (signal.ssi_code != SI_KERNEL) signal_nodes(SIGQUIT);
    }
  }

  void quit(int status, const std::string& cause) {
    if (outcome_.status == 0) quit_ends_ = seconds() + quit_seconds;
    outcome_.fail(status, cause);
    timeout_ = never;
  }

  void signal_nodes(int signal) const {
    for (const Node& node : nodes_) {
      if (node.running) ::kill(node.process.id, signal);
    }
  }

  void serve(std::size_t number) {
    Node& node = nodes_[number];
    node.process.channel->flush();
    while (auto message = node.process.channel->receive()) {
      switch (message->kind) {
        case control::Kind::joined:
          node.owes_report = true;
          break;
        case control::Kind::exchange:
          node.share = std::move(message->body);
          break;
        case control::Kind::report:
          node.owes_report = false;
          outcome_.reports[number] = std::move(message->body);
          break;
        case control::Kind::failure:
          outcome_.fail(status::failure, fmt::format("node {}: {}", number, message->body));
          break;
        default:
          outcome_.fail(status::failure,
                        fmt::format("node {} wrote something else to its control channel, {}",
                                    number, control::socket_variable));
      }
    }
  }

  void settle_exchange() {
    const auto waits = [](const Node& node) { return node.share.has_value(); };
    if (std::ranges::none_of(nodes_, waits)) return;
    for (std::size_t number = 0; number < nodes_.size(); ++number) {
      if (nodes_[number].running) continue;
      outcome_.fail(status::failure,
                    fmt::format("node {} ended while other nodes waited for it", number));
    }
    if (!std::ranges::all_of(nodes_, waits)) return;
    std::vector<std::string> shares;
    shares.reserve(nodes_.size());
    for (Node& node : nodes_) shares.push_back(*std::exchange(node.share, std::nullopt));
    const std::string packed = control::pack(shares);
    for (const Node& node : nodes_) node.process.channel->send(control::Kind::exchange, packed);
  }

  void reap() {
    int ending = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &ending, WNOHANG)) > 0;) {
      for (std::size_t node = 0; node < nodes_.size(); ++node) {
        if (nodes_[node].running && nodes_[node].process.id == child) judge(node, ending);
      }
    }
  }

  void judge(std::size_t number, int ending) {
    Node& node = nodes_[number];
    node.running = false;
    // What it said last, or a signal to the whole process group, is the better explanation.
    serve(number);
    read_signals();
    if (WIFSIGNALED(ending)) {
      outcome_.fail(
          status::of_signal(WTERMSIG(ending)),
          fmt::format("node {} was killed by {}", number, describe_signal(WTERMSIG(ending))));
      return;
    }
    node.status = WEXITSTATUS(ending);
    if (node.owes_report) {
      outcome_.fail(node.status != 0 ? node.status : status::failure,
                    fmt::format("node {} exited with status {} in the middle of the job", number,
                                node.status));
    } else if (node.status != 0 && outcome_.reports[number].empty()) {
      fail_by_status(number);
    }
  }

  void fail_by_status(std::size_t node) {
    outcome_.fail(nodes_[node].status,
                  fmt::format("node {} exited with status {}", node, nodes_[node].status));
  }

  const Launch& launch_;
  const Watch& watch_;
  Clock::time_point start_ = Clock::now();
  double timeout_;
  double quit_ends_ = never;
  Ticker ticker_;
  std::vector<Node> nodes_;
  /// Each node's channel, then the signals, then the lifeline.
  std::vector<pollfd> polled_;
  Outcome outcome_;
};

}  // namespace

Outcome supervise(const Launch& launch, const Watch& watch, const Supervision& supervision) {
  return Supervisor(launch, watch, supervision).run();
}

}  // namespace edgedsm::command
