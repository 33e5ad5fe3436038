#include "hosts/remote_nodes.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <climits>
#include <exception>

#include "cluster.hpp"
#include "launch/processes.hpp"

namespace edgedsm::command {

namespace control = multiedge::control;

RemoteNodes::RemoteNodes(const HostPlan& plan, std::vector<std::string> command,
                         const sigset_t& signal_mask, bool with_input)
    : plan_(plan),
      command_(std::move(command)),
      signal_mask_(signal_mask),
      with_input_(with_input) {
  for (std::size_t host = 0; host < plan.hosts.size(); ++host) {
    host_of_node_.insert(host_of_node_.end(), plan.hosts[host].slots, host);
  }
}

std::string RemoteNodes::name(std::size_t node) const {
  return fmt::format("node {} on host {}", node, plan_.hosts[host_of_node_[node]].name);
}

void RemoteNodes::start() {
  std::size_t first_node = 0;
  for (const Host& host : plan_.hosts) {
    sites_.push_back({host, first_node, Session(host, plan_, signal_mask_)});
    first_node += host.slots;
  }
}

double RemoteNodes::prepare_wait(std::vector<pollfd>& polled) {
  double longest = never;
  for (Site& site : sites_) {
    if (site.stage != Stage::gone) longest = std::min(longest, site.session.prepare_wait(polled));
  }
  if (relays_input()) input_.prepare_wait(polled);
  output_.prepare_wait(polled);
  return longest;
}

void RemoteNodes::collect(NodeListener& listener) {
  for (Site& site : sites_) serve(site, &listener);
  if (all_at(Stage::ready)) {
    for (Site& site : sites_) {
      site.session.line().send(Topic::start);
      site.stage = Stage::running;
    }
  }
  if (relays_input()) input_.forward(sites_.front().session.line());
  output_.flush();
}

void RemoteNodes::serve(Site& site, NodeListener* listener) {
  if (site.stage == Stage::gone) return;
  Session& session = site.session;
  try {
    session.pump();
    if (site.stage == Stage::connecting && session.greeted()) {
      session.line().send(Topic::order, 0, order_for(site).encode());
      site.stage = Stage::ordered;
    }
    while (site.is_listening()) {
      std::optional<Note> note = session.line().receive();
      if (!note) break;
      take(site, std::move(*note), listener);
    }
    if (site.stage != Stage::gone) session.check_health();
  } catch (const Error& reported) {
    throw Error(reported.status(), fmt::format("host {}: {}", site.host.name, reported.what()));
  } catch (const std::exception& error) {
    site.stage = Stage::gone;
    throw Error(status::failure, fmt::format("host {}: {}", site.host.name, error.what()));
  }
}

void RemoteNodes::take(Site& site, Note note, NodeListener* listener) {
  const bool of_own_node = note.number - site.first_node < site.host.slots;
  switch (note.topic) {
    case Topic::ready:
      site.stage = Stage::ready;
      break;
    case Topic::control:
      if (listener == nullptr || !of_own_node) break;
      listener->on_message(note.number,
                           {static_cast<control::Kind>(note.body.at(0)), note.body.substr(1)});
      break;
    case Topic::ending:
      if (listener != nullptr && of_own_node)
        listener->on_ending(note.number, std::stoi(note.body));
      break;
    case Topic::stream:
      output_.add(site.session.line(), note.number == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO,
                  std::move(note.body));
      break;
    case Topic::taken:
      input_.on_taken(note.number);
      break;
    case Topic::failure:
      throw Error(static_cast<int>(note.number), note.body);
    case Topic::ended:
      site.stage = Stage::gone;
      break;
    default:
      break;
  }
}

Order RemoteNodes::order_for(const Site& site) const {
  std::string folder(PATH_MAX, '\0');
  checked(::getcwd(folder.data(), folder.size()) != nullptr ? 0 : -1,
          "cannot name the current folder");
  folder.resize(folder.find('\0'));
  Order order{count(), site.first_node,     site.host.slots, plan_.timeout,
              folder,  plan_.environment(), command_};
  rlimit stack{};
  ::getrlimit(RLIMIT_STACK, &stack);
  order.stack_limit = stack.rlim_cur;
  order.paces_input = input_.is_paced();
  order.environment.push_back("EDGEDSM_NICS=" + site.host.nics);
  order.environment.push_back(fmt::format("{}={}", control::host_variable, site.host.name));
  return order;
}

void RemoteNodes::send(std::size_t node, control::Kind kind, std::string_view body) {
  sites_[host_of_node_[node]].session.line().send(
      Topic::control, node, std::string(1, static_cast<char>(kind)).append(body));
}

void RemoteNodes::signal(int signal, bool /*to_group*/) {
  for (Site& site : sites_) {
    if (site.is_listening()) site.session.line().send(Topic::signal, signal);
  }
}

void RemoteNodes::end() {
  for (Site& site : sites_) {
    if (site.is_listening()) site.session.line().send(Topic::end);
    if (site.stage == Stage::connecting) site.stage = Stage::gone;
  }
  with_input_ = false;
  // One host's failure must not cut short the others' output.
  std::exception_ptr first_failure;
  const auto attempt = [&](const auto& work) {
    try {
      work();
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  };
  while (!all_at(Stage::gone) || !output_.empty()) {
    std::vector<pollfd> polled;
    const double longest = prepare_wait(polled);
    wait_for(polled, longest);
    for (Site& site : sites_) attempt([&] { serve(site, nullptr); });
    attempt([&] { output_.flush(); });
  }
  end_descendants();
  if (first_failure) std::rethrow_exception(first_failure);
}

bool RemoteNodes::all_at(Stage stage) const {
  return std::ranges::all_of(sites_, [&](const Site& site) { return site.stage == stage; });
}

bool RemoteNodes::relays_input() const {
  return with_input_ && sites_.front().stage == Stage::running;
}

}  // namespace edgedsm::command
