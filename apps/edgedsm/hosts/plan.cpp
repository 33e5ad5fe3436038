#include "hosts/plan.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "dsm_settings.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Setting;

std::set<std::string> variables_of(std::string_view list) {
  std::set<std::string> names;
  std::vector<std::string_view> items = multiedge::comma_separated(list);
  if (items.back().empty()) items.pop_back();  // the list may be empty, or end in a comma
  for (const std::string_view item : items) {
    const std::string name(item);
    if (name.find('=') != name.npos || std::getenv(name.c_str()) == nullptr) {
      throw std::invalid_argument(
          fmt::format("expected names of variables that are set, which '{}' is not", name));
    }
    names.insert(name);
  }
  return names;
}

void check_readable(std::string_view path) {
  if (!path.empty() && ::access(std::string(path).c_str(), R_OK) != 0) {
    throw std::invalid_argument(fmt::format("cannot read it: {}", std::strerror(errno)));
  }
}

void check_named(std::string_view path) {
  if (path.empty()) throw std::invalid_argument("expected a file's name");
}

}  // namespace

std::vector<Setting> HostPlan::settings() {
  return {
      Setting::text("hosts", file, "file of hosts to start the nodes on, over ssh", check_named),
      Setting::text("ssh-config", ssh_config, "file that ssh reads in place of its usual ones",
                    check_readable),
      Setting::text("export", exported, "variables to pass to the hosts, separated by commas",
                    [](std::string_view list) { variables_of(list); }),
      Setting::real(
          "host-timeout", timeout, 1, 86400,
          "seconds of silence after which a host is lost; logging in may take twice that"),
  };
}

void HostPlan::resolve(std::size_t nodes, const std::string& nics) {
  hosts = read_host_file(file);
  std::size_t slots = 0;
  for (const Host& host : hosts) slots += host.slots;
  if (nodes > slots) {
    throw std::invalid_argument(fmt::format(
        "{} nodes asked for, but '{}' has slots for {}; `HOST slots=2` puts two nodes on a host",
        nodes, file, slots));
  }
  if (nodes == 0 && slots > max_nodes) {
    throw std::invalid_argument(
        fmt::format("'{}' has {} slots, and a job has at most {} nodes; -n says how many to use",
                    file, slots, max_nodes));
  }
  std::size_t left = nodes != 0 ? nodes : slots;
  for (Host& host : hosts) {
    host.slots = std::min(host.slots, left);
    left -= host.slots;
    if (host.nics.empty()) host.nics = nics;
  }
  std::erase_if(hosts, [](const Host& host) { return host.slots == 0; });
}

void HostPlan::resolve_one_each(const std::string& nics) {
  hosts = read_host_file(file);
  if (hosts.size() > max_nodes) {
    throw std::invalid_argument(
        fmt::format("'{}' has {} hosts; the limit is {}", file, hosts.size(), max_nodes));
  }
  for (Host& host : hosts) {
    host.slots = 1;
    if (host.nics.empty()) host.nics = nics;
  }
}

void HostPlan::require_nics() const {
  for (const Host& host : hosts) {
    if (!host.nics.empty()) continue;
    throw std::invalid_argument(
        fmt::format("name the interfaces of host {} with --nics, or with nics= in '{}'; `edgedsm "
                    "doctor --hosts` lists them",
                    host.name, file));
  }
}

void HostPlan::refuse_without_file(const std::set<std::string>& given) {
  for (const Setting& setting : settings()) {
    if (!given.contains(setting.name())) continue;
    throw std::invalid_argument(fmt::format("--{} applies only with --hosts", setting.name()));
  }
}

std::vector<std::string> HostPlan::host_of_each_node() const {
  std::vector<std::string> names;
  for (const Host& host : hosts) names.insert(names.end(), host.slots, host.name);
  return names;
}

std::vector<std::string> HostPlan::environment() const {
  const std::set<std::string> names = variables_of(exported);
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (name.starts_with("EDGEDSM_") || names.contains(name)) entries.emplace_back(*entry);
  }
  return entries;
}

}  // namespace edgedsm::command
