// Finds the job that this process was started in.
#include "multiedge/job.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "driver/job/control.hpp"
#include "driver/job/last_words.hpp"
#include "driver/job/pmix.hpp"
#include "link/system.hpp"
#include "multiedge/virtual_time.hpp"
#include "virtual/thread_clock.hpp"

namespace multiedge {
namespace {

/// A process that nobody launched.
class LoneJob final : public Job {
 public:
  NodeId self() const override { return node_id(0); }
  std::size_t nodes() const override { return 1; }
  std::size_t nodes_on_host() const override { return 1; }
  std::size_t index_on_host() const override { return 0; }
  std::vector<std::string> exchange(std::string_view mine) override { return {std::string(mine)}; }
  void report(std::string_view /*json*/) override {}

  [[noreturn]] void fail(std::string_view cause) override {
    say_last_words("node 0", cause);
    ::_exit(EXIT_FAILURE);
  }
};

std::size_t number_from(const char* variable, std::size_t least, std::size_t most) {
  const char* value = std::getenv(variable);
  const std::string_view text = value != nullptr ? value : "";
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < least || number > most) {
    throw std::runtime_error(
        fmt::format("{} is '{}', not a number from {} to {}; start the program with `edgedsm run`",
                    variable, text, least, most));
  }
  return number;
}

/// Takes the inherited socket, so that programs which this one starts are no part of the job.
int claim_socket() {
  const auto socket = static_cast<int>(number_from(control::socket_variable, 0, INT32_MAX));
  int type = 0;
  socklen_t size = sizeof type;
  if (::getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &size) != 0 || type != SOCK_SEQPACKET) {
    throw std::runtime_error(
        fmt::format("descriptor {} ({}) is not the launcher's socket; a wrapper must leave it open",
                    socket, control::socket_variable));
  }
  ::fcntl(socket, F_SETFD, FD_CLOEXEC);
  ::unsetenv(control::socket_variable);
  return socket;
}

/// A process that `edgedsm run` started.
class LaunchedJob final : public Job {
 public:
  LaunchedJob()
      : nodes_(number_from(control::nodes_variable, 1, max_nodes)),
        self_(number_from(control::node_variable, 0, nodes_ - 1)),
        nodes_on_host_(number_from(control::nodes_on_host_variable, 1, nodes_)),
        index_on_host_(number_from(control::index_on_host_variable, 0, nodes_on_host_ - 1)),
        channel_(claim_socket()) {
    channel_.send(control::Kind::joined, {});
    try {
      virtual_time::take_seat(self_);
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  NodeId self() const override { return node_id(self_); }
  std::size_t nodes() const override { return nodes_; }
  std::size_t nodes_on_host() const override { return nodes_on_host_; }
  std::size_t index_on_host() const override { return index_on_host_; }
  bool is_on_real_hosts() const override { return std::getenv(control::host_variable) != nullptr; }

  std::vector<std::string> exchange(std::string_view mine) override {
    const virtual_time::Meeting meeting;
    channel_.send(control::Kind::exchange, mine);
    const auto answer = channel_.receive();
    if (!answer) throw std::runtime_error("the launcher has gone");
    return control::unpack(answer->body);
  }

  void leave_for_restart() override {
    if (virtual_time::is_on()) return Job::leave_for_restart();
    checked(::fcntl(channel_.socket(), F_SETFD, 0), "cannot pass on the control channel");
    checked(::setenv(control::socket_variable, std::to_string(channel_.socket()).c_str(), 1),
            "cannot pass on the control channel");
  }

  void report(std::string_view json) override { channel_.send(control::Kind::report, json); }

  bool wants(Feed feed) const override {
    const char* feeds = std::getenv(control::feeds_variable);
    return feeds != nullptr && std::strchr(feeds, static_cast<char>(feed)) != nullptr;
  }
  void post(Feed feed, std::span<const ConstBytes> parts) override {
    const virtual_time::Unclocked unclocked;
    channel_.send_post(static_cast<char>(feed), parts);
  }

  [[noreturn]] void fail(std::string_view cause) override {
    channel_.send_failure(cause);
    ::_exit(EXIT_FAILURE);
  }

 private:
  std::size_t nodes_;
  std::size_t self_;
  std::size_t nodes_on_host_;
  std::size_t index_on_host_;
  control::Channel channel_;
};

/// Each of several tasks would otherwise run the whole program alone.
void refuse_tasks_without_pmix() {
  for (const auto& [variable, cure] :
       {std::pair{"SLURM_STEP_NUM_TASKS", "use `srun --mpi=pmix`"},
        {"PMI_SIZE", "use Open MPI's mpirun, `srun --mpi=pmix` or `edgedsm run --hosts`"}}) {
    const char* tasks = std::getenv(variable);
    if (tasks == nullptr || std::string_view(tasks) == "1") continue;
    throw std::runtime_error(fmt::format(
        "{} is {}, but the tasks have no PMIx to find each other by: {}", variable, tasks, cure));
  }
}

}  // namespace

bool Job::is_scheduled() {
  return std::getenv(pmix_rank_variable) != nullptr &&
         std::getenv(control::socket_variable) == nullptr;
}

void Job::leave_for_restart() { throw std::runtime_error("the nodes of this job cannot restart"); }

std::unique_ptr<Job> Job::join() {
  if (std::getenv(control::socket_variable) != nullptr) return std::make_unique<LaunchedJob>();
  if (is_scheduled()) return join_pmix_job();
  refuse_tasks_without_pmix();
  return std::make_unique<LoneJob>();
}

}  // namespace multiedge
