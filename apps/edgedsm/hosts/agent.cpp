#include "hosts/agent.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "hosts/line.hpp"
#include "launch/local_nodes.hpp"
#include "launch/processes.hpp"
#include "launch/program.hpp"

namespace edgedsm::command {
namespace {

namespace control = multiedge::control;

Descriptor copy_of(int stream) {
  return Descriptor(checked(::fcntl(stream, F_DUPFD_CLOEXEC, 3), "cannot copy a stream"));
}

/// Puts a pipe in the place of a standard stream, which nodes inherit, and gives its other end.
Descriptor divert(int stream) {
  Pipe pipe;
  if (stream == STDIN_FILENO) std::swap(pipe.reader, pipe.writer);
  checked(::dup2(pipe.writer.get(), stream), "cannot divert a stream");
  return std::move(pipe.reader);
}

/// As a scheduler does, so that `ulimit -s` before the command has its effect.
void raise_stack_limit(rlim_t bytes) {
  rlimit stack{};
  ::getrlimit(RLIMIT_STACK, &stack);
  stack.rlim_cur = std::clamp(bytes, stack.rlim_cur, stack.rlim_max);
  checked(::setrlimit(RLIMIT_STACK, &stack), "cannot raise the stack limit");
}

class Agent final : NodeListener {
 public:
  explicit Agent(Watch watch) : watch_(std::move(watch)) {}

  int serve() {
    line_.greet();
    int result = 0;
    try {
      while (!told_to_end_) step();
    } catch (const std::exception& error) {
      const auto* known = dynamic_cast<const Error*>(&error);
      result = known != nullptr ? known->status() : status::failure;
      line_.send(Topic::failure, result, error.what());
    }
    if (nodes_) nodes_->end();
    report_input_read();
    while (forward_output()) {
    }
    line_.send(Topic::ended);
    // Until the launcher has read it all and hangs up.
    while (launcher_is_there()) wait({});
    return result;
  }

 private:
  /// The launcher gives up on a host first, so that it is the one to name the cause.
  bool launcher_is_there() const { return line_.open() && line_.silent_seconds() < 2 * timeout_; }

  void wait(std::vector<pollfd> polled) {
    const double longest = line_.keep_alive(timeout_);
    line_.prepare_wait(polled);
    wait_for(polled, longest);
    line_.pump();
  }

  void step() {
    std::vector<pollfd> polled{{.fd = watch_.signals.get(), .events = POLLIN},
                               {.fd = watch_.lifeline.get(), .events = POLLIN}};
    if (nodes_) nodes_->prepare_wait(polled);
    if (input_) input_->prepare_wait(polled);
    if (input_ && paces_input_ && input_in_pipe_ != 0) {
      polled.push_back({.fd = input_->descriptor(), .events = POLLOUT});
    }
    if (has_credit()) {
      for (const Inflow& output : outputs_) output.prepare_wait(polled);
    }
    wait(std::move(polled));
    check_signals();
    while (const auto note = line_.receive()) obey(*note);
    if (!told_to_end_ && !launcher_is_there()) {
      throw std::runtime_error("it ended its nodes, since the launcher fell silent");
    }
    feed_input();
    if (has_credit()) forward_output();
    if (nodes_) nodes_->collect(*this);
  }

  void check_signals() const {
    if (const std::optional<Received> got = next_signal(watch_))
      throw Error(status::of_signal(got->signal), "interrupted by " + describe_signal(got->signal));
    pollfd lifeline{.fd = watch_.lifeline.get(), .events = POLLIN};
    if (::poll(&lifeline, 1, 0) > 0)
      throw Error(status::of_signal(SIGKILL), "its agent was killed");
  }

  void obey(const Note& note) {
    switch (note.topic) {
      case Topic::order:
        prepare(Order::decode(note.body));
        break;
      case Topic::start:
        nodes_.value().start();
        break;
      case Topic::control:
        nodes_.value().send(note.number, static_cast<control::Kind>(note.body.at(0)),
                            std::string_view(note.body).substr(1));
        break;
      case Topic::signal:
        if (nodes_) nodes_->signal(static_cast<int>(note.number), false);
        break;
      case Topic::stream:
        input_.value().add(note.body);
        input_ends_ = note.body.empty();
        break;
      case Topic::taken:
        output_under_way_ -= note.number;
        break;
      case Topic::end:
        told_to_end_ = true;
        break;
      default:
        break;
    }
  }

  void prepare(Order order) {
    timeout_ = order.timeout;
    raise_stack_limit(order.stack_limit);
    paces_input_ = order.paces_input;
    // A pipe of one page is writable only when it is empty, so `poll` tells when all has been read.
    if (paces_input_) checked(::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1), "cannot size a pipe");
    for (const std::string& entry : order.environment) {
      const std::size_t equals = entry.find('=');
      checked(::setenv(entry.substr(0, equals).c_str(), entry.c_str() + equals + 1, 1),
              "cannot set a variable");
    }
    if (::chdir(order.folder.c_str()) == 0) {
      ::setenv("PWD", order.folder.c_str(), 1);
    } else {
      fmt::print(stderr, "edgedsm: node {} starts in its home folder: cannot enter '{}': {}\n",
                 order.first_node, order.folder, std::strerror(errno));
    }
    std::string& name = order.command.at(0);
    if (name.empty()) name = own_path();
    nodes_.emplace(Launch{.cluster = host_,
                          .nodes = order.nodes,
                          .first_node = order.first_node,
                          .nodes_here = order.nodes_here,
                          .program = find_program(name, false),
                          .arguments = order.command,
                          .signal_mask = watch_.inherited_mask});
    line_.send(Topic::ready);
  }

  void feed_input() {
    if (input_) input_in_pipe_ += input_->flush();
    report_input_read();
    if (input_ && input_ends_ && input_->empty()) input_.reset();
  }

  void report_input_read() {
    int unread = 0;
    ::ioctl(STDIN_FILENO, FIONREAD, &unread);
    if (input_in_pipe_ <= static_cast<std::size_t>(unread)) return;
    line_.send(Topic::taken, input_in_pipe_ - unread);
    input_in_pipe_ = unread;
  }

  bool has_credit() const { return output_under_way_ < stream_window_bytes; }

  /// Gives whether there was any.
  bool forward_output() {
    const std::size_t before = output_under_way_;
    for (std::size_t which = 0; which < outputs_.size(); ++which) {
      const std::string bytes = outputs_[which].read();
      if (!bytes.empty()) line_.send(Topic::stream, STDOUT_FILENO + which, bytes);
      output_under_way_ += bytes.size();
    }
    return output_under_way_ != before;
  }

  void on_message(std::size_t node, control::Message message) override {
    line_.send(Topic::control, node, static_cast<char>(message.kind) + message.body);
  }
  void on_ending(std::size_t node, int ending) override {
    line_.send(Topic::ending, node, std::to_string(ending));
  }

  Watch watch_;
  Line line_{copy_of(STDIN_FILENO), copy_of(STDOUT_FILENO)};
  std::optional<Outflow> input_{divert(STDIN_FILENO)};
  std::array<Inflow, 2> outputs_{Inflow(divert(STDOUT_FILENO)), Inflow(divert(STDERR_FILENO))};
  bool input_ends_ = false;
  bool paces_input_ = false;
  /// Bytes that node 0 had not read when last seen.
  std::size_t input_in_pipe_ = 0;
  std::size_t output_under_way_ = 0;
  bool told_to_end_ = false;
  /// Until the order gives the job's own.
  double timeout_ = 30;
  Cluster host_;
  std::optional<LocalNodes> nodes_;
};

}  // namespace

int serve_as_agent() {
  if (::isatty(STDIN_FILENO) != 0) {
    throw std::invalid_argument("the agent is for `edgedsm run --hosts` to start");
  }
  return Agent(fork_launcher()).serve();
}

}  // namespace edgedsm::command
