// A node that joins its job and then does what its arguments say, in order. Each is
// `[NODE:]STEP[=TEXT]`; with NODE, only that node takes the step.
#include <dirent.h>
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include "multiedge/endpoint.hpp"
#include "multiedge/job.hpp"

namespace {

using multiedge::Job;

std::string share_of(std::size_t node, std::size_t bytes) {
  std::string share(bytes * node, '\0');
  for (std::size_t at = 0; at < share.size(); ++at) share[at] = static_cast<char>(at % 251 + node);
  return share;
}

void exchange(Job& job, std::size_t bytes) {
  const auto shares = job.exchange(share_of(index(job.self()), bytes));
  if (shares.size() != job.nodes()) job.fail("the exchange lacks a node");
  for (std::size_t node = 0; node < shares.size(); ++node) {
    if (shares[node] != share_of(node, bytes)) job.fail("the exchange changed a share");
  }
}

multiedge::Config read_config() {
  multiedge::Config config;
  multiedge::read_environment(config.settings());
  return config;
}

/// While an endpoint's threads run.
void print_cpus(Job& job) {
  multiedge::Endpoint endpoint(job, read_config());
  endpoint.connect();
  endpoint.place_worker(0);
  const std::unique_ptr<DIR, int (*)(DIR*)> threads(::opendir("/proc/self/task"), ::closedir);
  while (const dirent* thread = ::readdir(threads.get())) {
    cpu_set_t cpus{};
    if (thread->d_name[0] != '.')
      ::sched_getaffinity(std::stoi(thread->d_name), sizeof cpus, &cpus);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &cpus)) fmt::print("a thread may use CPU {}\n", cpu);
    }
  }
  endpoint.close();
}

/// Node 0 writes `text` into the memory of the last node, which prints it.
void write_across(Job& job, const std::string& text) {
  std::string memory(text.size(), '?');
  multiedge::Endpoint endpoint(job, read_config());
  endpoint.add_region(multiedge::RegionId{0}, std::as_writable_bytes(std::span(memory)));
  endpoint.connect();
  const multiedge::NodeId last = multiedge::node_id(job.nodes() - 1);
  if (index(job.self()) == 0)
    endpoint.write(last, {multiedge::RegionId{0}, 0}, std::as_bytes(std::span(text)));
  endpoint.close();
  if (job.self() == last) std::puts(memory.c_str());
  std::fflush(stdout);
}

void answer_quit(int /*signal*/) {
  constexpr std::string_view line = "asked to quit\n";
  if (::write(STDERR_FILENO, line.data(), line.size()) < 0) ::_exit(EXIT_FAILURE);
}

[[noreturn]] void hang() {
  std::signal(SIGQUIT, answer_quit);
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  std::puts("hanging");
  std::fflush(stdout);
  for (int seconds = 0; seconds < 300; ++seconds) ::sleep(1);
  ::_exit(EXIT_FAILURE);
}

void take(Job& job, const std::string& step, const std::string& text) {
  if (step == "exchange") {
    exchange(job, std::stoul(text));
  } else if (step == "report") {
    job.report(text);
  } else if (step == "fail") {
    job.fail(text);
  } else if (step == "exit") {
    std::exit(std::stoi(text));
  } else if (step == "raise") {
    std::signal(std::stoi(text), SIG_DFL);
    std::raise(std::stoi(text));
  } else if (step == "hang") {
    hang();
  } else if (step == "place") {
    fmt::print("{} of {}, {} of {} here\n", index(job.self()), job.nodes(), job.index_on_host(),
               job.nodes_on_host());
  } else if (step == "address") {
    fmt::print("{}\n", reinterpret_cast<std::uintptr_t>(&take));
  } else if (step == "write") {
    write_across(job, text);
  } else if (step == "cpus") {
    print_cpus(job);
  } else if (step == "key") {
    std::string digits;
    for (const unsigned byte : job.share_key()) digits += fmt::format("{:02x}", byte);
    fmt::print("{}\n", digits);
  } else if (step == "become") {
    ::execl("/bin/sh", "sh", "-c", text.c_str(), nullptr);
  } else {
    job.fail("there is no step " + step);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto job = Job::join();
  for (int argument = 1; argument < argc; ++argument) {
    const std::string word = argv[argument];
    const std::size_t equals = word.find('=');
    std::string step = word.substr(0, equals);
    if (const std::size_t colon = step.find(':'); colon != std::string::npos) {
      if (std::stoul(step) != index(job->self())) continue;
      step.erase(0, colon + 1);
    }
    try {
      take(*job, step, equals == std::string::npos ? "" : word.substr(equals + 1));
    } catch (const std::exception& error) {
      job->fail(error.what());
    }
  }
}
