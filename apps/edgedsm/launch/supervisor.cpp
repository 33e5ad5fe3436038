#include "launch/supervisor.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <optional>

#include "launch/program_signals.hpp"
#include "launch/ticker.hpp"

namespace edgedsm::command {
namespace {

namespace control = multiedge::control;

/// How long nodes get, after SIGQUIT, to print what they wait for.
constexpr double quit_seconds = 0.5;
/// How long the nodes of a failed job get, after SIGURG, to post their counters.
constexpr double last_call_seconds = 0.8;

struct Node {
  bool running = true;
  /// It has joined the job, and has not reported since.
  bool owes_report = false;
  /// It posts counters, and has not posted its last.
  bool owes_counters = false;
  /// Its part of the exchange that is under way.
  std::optional<std::string> share;
  int status = 0;
};

class Supervisor final : NodeListener {
 public:
  Supervisor(Nodes& nodes, Cluster& cluster, const Watch& watch, const Supervision& supervision)
      : processes_(nodes),
        cluster_(cluster),
        watch_(watch),
        on_post_(supervision.on_post),
        timeout_(supervision.timeout),
        ticker_(cluster, supervision.shows_life),
        nodes_(nodes.count()) {
    outcome_.reports.resize(nodes.count());
    outcome_.partial_reports.resize(nodes.count());
  }

  Outcome run() {
    attempt([&] {
      processes_.start();
      while (!over()) step();
    });
    outcome_.seconds = seconds();
    attempt([&] { call_for_counters(); });
    attempt([&] { processes_.end(); });
    for (std::size_t node = 0; node < nodes_.size(); ++node) {
      if (nodes_[node].status != 0) fail_by_status(node);
    }
    return std::move(outcome_);
  }

 private:
  double seconds() const { return clock_seconds() - start_; }

  void attempt(const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      outcome_.fail(error.status(), error.what());
    } catch (const std::exception& error) {
      outcome_.fail(status::failure, error.what());
    }
  }

  bool over() const {
    if (std::ranges::none_of(nodes_, &Node::running)) return true;
    return outcome_.status != 0 && (quit_ends_ == never || seconds() >= quit_ends_);
  }

  void call_for_counters() {
    const auto owes = [](const Node& node) {
      return node.running && node.owes_report && node.owes_counters;
    };
    if (std::ranges::none_of(nodes_, owes)) return;
    cluster_.on_failure();
    processes_.signal(SIGURG, false);
    timeout_ = never;
    quit_ends_ = seconds() + last_call_seconds;
    while (std::ranges::any_of(nodes_, owes) && seconds() < quit_ends_ && quit_ends_ != never)
      step();
  }

  void take_post(std::size_t number, std::string_view post) {
    if (post.empty()) throw std::runtime_error(name(number) + " posted nothing");
    const auto feed = static_cast<multiedge::Feed>(post.front());
    post.remove_prefix(1);
    if (feed == multiedge::Feed::counters) {
      nodes_[number].owes_counters |= outcome_.partial_reports[number].empty();
      outcome_.partial_reports[number] = post;
    } else if (feed == multiedge::Feed::done) {
      // If the job has not failed, this answers a SIGURG that the launcher did not send, so the
      // node still owes its last counters.
      nodes_[number].owes_counters = outcome_.status == 0;
    } else if (feed == multiedge::Feed::signals) {
      program_signals_.take_post(post);
    } else {
      on_post_(number, feed, post);
    }
  }

  void step() {
    const double now = seconds();
    std::vector<pollfd> polled{{.fd = watch_.lifeline.get(), .events = POLLIN},
                               {.fd = watch_.signals.get(), .events = POLLIN}};
    const double due = std::min({cluster_.advance(now), ticker_.advance(now),
                                 program_signals_.advance(now), timeout_, quit_ends_});
    wait_for(polled, std::min(processes_.prepare_wait(polled), due - now));
    // Signals are taken before the nodes are looked at, or the SIGCHLD of one that ends in between
    // would be lost. They are acted on afterwards, when we know of the handlers installed so far.
    take_signals();
    processes_.collect(*this);
    act_on_signals();
    settle_exchange();
    if (polled.front().revents != 0) {
      outcome_.fail(status::of_signal(SIGKILL), "the command was killed");
      quit_ends_ = never;
    }
    if (cluster_.is_deadlocked() && outcome_.status == 0) {
      quit(status::failure, "deadlock: every worker is waiting for another");
      processes_.signal(SIGQUIT, false);
    }
    if (seconds() >= timeout_) {
      quit(status::timeout,
           fmt::format("the job was still running after --timeout {} s", timeout_));
      processes_.signal(SIGQUIT, false);
    }
  }

  void take_signals() {
    while (const std::optional<Received> got = next_signal(watch_)) signals_.push_back(*got);
  }

  void act_on_signals() {
    for (const Received& got : std::exchange(signals_, {})) act_on(got);
  }

  void act_on(const Received& got) {
    if (outcome_.status != 0) return;
    const int number = got.signal;
    if (number == SIGQUIT) {
      quit(status::of_signal(number), interruption(number));
      processes_.signal(SIGQUIT, got.from_terminal);
    } else if (!program_signals_.pass_on(got, seconds())) {
      outcome_.fail(status::of_signal(number), interruption(number));
    }
  }

  static std::string interruption(int signal) {
    return "interrupted by " + describe_signal(signal);
  }

  void quit(int status, const std::string& cause) {
    if (outcome_.status == 0) quit_ends_ = seconds() + quit_seconds;
    outcome_.fail(status, cause);
    timeout_ = never;
  }

  void on_message(std::size_t number, control::Message message) override {
    Node& node = nodes_[number];
    switch (message.kind) {
      case control::Kind::joined:
        node.owes_report = true;
        break;
      case control::Kind::exchange:
        node.share = std::move(message.body);
        break;
      case control::Kind::report:
        node.owes_report = false;
        outcome_.reports[number] = std::move(message.body);
        break;
      case control::Kind::post:
        take_post(number, message.body);
        break;
      case control::Kind::failure:
        outcome_.fail(status::failure, fmt::format("{}: {}", name(number), message.body));
        break;
      default:
        outcome_.fail(status::failure,
                      fmt::format("{} wrote something else to its control channel, {}",
                                  name(number), control::socket_variable));
    }
  }

  void settle_exchange() {
    const auto waits = [](const Node& node) { return node.share.has_value(); };
    if (std::ranges::none_of(nodes_, waits)) return;
    for (std::size_t number = 0; number < nodes_.size(); ++number) {
      if (nodes_[number].running) continue;
      outcome_.fail(status::failure,
                    fmt::format("{} ended while other nodes waited for it", name(number)));
    }
    if (!std::ranges::all_of(nodes_, waits)) return;
    std::vector<std::string> shares;
    shares.reserve(nodes_.size());
    for (Node& node : nodes_) shares.push_back(*std::exchange(node.share, std::nullopt));
    const std::string packed = control::pack(shares);
    for (std::size_t number = 0; number < nodes_.size(); ++number) {
      processes_.send(number, control::Kind::exchange, packed);
    }
  }

  void on_ending(std::size_t number, int ending) override {
    Node& node = nodes_[number];
    node.running = false;
    cluster_.on_node_end(number);
    // If a signal to the whole process group ended the node, report that signal as the cause.
    take_signals();
    act_on_signals();
    if (WIFSIGNALED(ending) && program_signals_.has_passed_on(WTERMSIG(ending)))
      outcome_.fail(status::of_signal(WTERMSIG(ending)), interruption(WTERMSIG(ending)));
    if (WIFSIGNALED(ending)) {
      outcome_.fail(
          status::of_signal(WTERMSIG(ending)),
          fmt::format("{} was killed by {}", name(number), describe_signal(WTERMSIG(ending))));
      return;
    }
    node.status = WEXITSTATUS(ending);
    if (node.owes_report) {
      outcome_.fail(node.status != 0 ? node.status : status::failure,
                    fmt::format("{} exited with status {} in the middle of the job", name(number),
                                node.status));
    } else if (node.status != 0 && outcome_.reports[number].empty()) {
      fail_by_status(number);
    }
  }

  void fail_by_status(std::size_t node) {
    outcome_.fail(nodes_[node].status,
                  fmt::format("{} exited with status {}", name(node), nodes_[node].status));
  }

  std::string name(std::size_t node) const { return processes_.name(node); }

  Nodes& processes_;
  Cluster& cluster_;
  const Watch& watch_;
  decltype(Supervision::on_post) on_post_;
  double start_ = clock_seconds();
  double timeout_;
  double quit_ends_ = never;
  Ticker ticker_;
  ProgramSignals program_signals_{processes_};
  std::vector<Received> signals_;
  std::vector<Node> nodes_;
  Outcome outcome_;
};

}  // namespace

Outcome supervise(Nodes& nodes, Cluster& cluster, const Watch& watch,
                  const Supervision& supervision) {
  return Supervisor(nodes, cluster, watch, supervision).run();
}

}  // namespace edgedsm::command
