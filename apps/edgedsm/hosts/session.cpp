#include "hosts/session.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <cstring>

#include "launch/nodes.hpp"
#include "launch/program.hpp"

namespace edgedsm::command {
namespace {

/// ssh hands its command to a shell. The program and its arguments go over the line instead.
std::string for_shell(std::string_view word) {
  std::string text = "'";
  for (const char letter : word) text += letter == '\'' ? "'\\''" : std::string(1, letter);
  return text + "'";
}

std::vector<std::string> ssh_command(const Host& host, const HostPlan& plan) {
  std::vector<std::string> words{"ssh", "-T", "-x", "-oBatchMode=yes", "-oLogLevel=ERROR"};
  if (!plan.ssh_config.empty()) words.insert(words.end(), {"-F", plan.ssh_config});
  if (!host.port.empty()) words.insert(words.end(), {"-p", host.port});
  const std::string edgedsm = host.edgedsm.empty() ? own_path() : host.edgedsm;
  words.insert(words.end(), {"--", host.name, fmt::format("exec {} agent", for_shell(edgedsm))});
  return words;
}

[[noreturn]] void become_ssh(std::vector<std::string> words, pid_t launcher) {
  ::prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(SIGKILL));
  // Away from the terminal, whose Ctrl-C must leave the line open for the nodes' last output.
  ::setsid();
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  if (::getppid() == launcher) ::execvp(argv[0], argv.data());
  fmt::print(stderr, "cannot run ssh ({}); Debian has it in openssh-client\n",
             std::strerror(errno));
  ::_exit(status::not_found);
}

}  // namespace

Session::Session(const Host& host, const HostPlan& plan, const sigset_t& signal_mask)
    : Session(host, plan, signal_mask, Pipes()) {}

Session::Session(const Host& host, const HostPlan& plan, const sigset_t& signal_mask, Pipes pipes)
    : timeout_(plan.timeout),
      started_at_(clock_seconds()),
      line_(std::move(pipes.out.reader), std::move(pipes.in.writer)),
      complaints_(std::move(pipes.complaints.reader)) {
  std::vector<std::string> words = ssh_command(host, plan);
  const pid_t launcher = ::getpid();
  if (checked(::fork(), "cannot start ssh") != 0) return;
  ::dup2(pipes.in.reader.get(), STDIN_FILENO);
  ::dup2(pipes.out.writer.get(), STDOUT_FILENO);
  ::dup2(pipes.complaints.writer.get(), STDERR_FILENO);
  ::sigprocmask(SIG_SETMASK, &signal_mask, nullptr);
  become_ssh(std::move(words), launcher);
}

double Session::prepare_wait(std::vector<pollfd>& polled) {
  const double longest =
      greeted_ ? line_.keep_alive(timeout_) : started_at_ + 2 * timeout_ - clock_seconds();
  line_.prepare_wait(polled);
  complaints_.prepare_wait(polled);
  return longest;
}

void Session::pump() {
  line_.pump();
  read_complaints();
  if (greeted_) return;
  const std::optional<std::string> version = line_.receive_greeting();
  greeted_ = version == agent_version;
  if (version && !greeted_) {
    throw std::runtime_error(
        fmt::format("it runs edgedsm {}, but this is {}; install the same version on every host",
                    *version, agent_version));
  }
}

void Session::check_health() {
  if (!line_.open()) {
    throw std::runtime_error(
        explained(greeted_ ? "the connection was lost" : "cannot start there"));
  }
  if (greeted_ && line_.silent_seconds() > timeout_) {
    throw std::runtime_error(
        fmt::format("it has not answered for {} s (--host-timeout)", timeout_));
  }
  if (!greeted_ && clock_seconds() >= started_at_ + 2 * timeout_) {
    throw std::runtime_error(
        explained(fmt::format("no answer to ssh in {} s (twice --host-timeout)", 2 * timeout_)));
  }
}

void Session::read_complaints() {
  constexpr std::size_t kept_bytes = 1000;
  said_ += complaints_.read();
  said_.erase(0, said_.size() - std::min(said_.size(), kept_bytes));
}

std::string Session::explained(const std::string& failure) {
  // ssh may give its reason just after it closes stdout.
  for (const double until = clock_seconds() + 1; complaints_.open() && clock_seconds() < until;) {
    std::vector<pollfd> polled;
    complaints_.prepare_wait(polled);
    wait_for(polled, until - clock_seconds());
    read_complaints();
  }
  std::string reason;
  for (const unsigned char letter : said_.substr(0, said_.find_last_not_of(" \r\n") + 1)) {
    if (letter != '\r') reason += std::iscntrl(letter) != 0 ? ' ' : static_cast<char>(letter);
  }
  const auto says = [&](const char* text) { return reason.find(text) != std::string::npos; };
  if (says("Permission denied (") || says("Host key verification failed")) {
    reason += " `ssh HOST true` must work with no question asked.";
  } else if (says("No such file") || says("not found")) {
    reason += "; install EdgeDSM there, or give its path as edgedsm=PATH in the host file";
  }
  return reason.empty() ? failure : failure + ": " + reason;
}

}  // namespace edgedsm::command
