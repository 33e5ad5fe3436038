#include "driver/job/collector.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "link/spawn.hpp"
#include "link/system.hpp"

namespace multiedge {

Collector::Collector(const std::string& path, std::size_t nodes)
    : path_(std::filesystem::absolute(path)) {
  std::ifstream words("/proc/self/cmdline");
  command_line_.assign(std::istreambuf_iterator<char>(words), {});
  for (char** entry = environ; *entry != nullptr; ++entry) environment_.emplace_back(*entry);
  const std::vector<std::string> unknown(nodes);
  write(unknown, unknown, -1);
}

// It reads fields that each end in a zero byte: a host and a report for each node, then the
// command.
void Collector::write(const std::vector<std::string>& hosts,
                      const std::vector<std::string>& reports, int status) const {
  std::string fields;
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    fields += hosts[node] + '\0' + reports[node] + '\0';
  }
  fields += command_line_;
  const std::string failure = "cannot pass on the statistics";
  const Descriptor input(memfd_create("statistics", MFD_CLOEXEC), failure);
  checked(pwrite(input.get(), fields.data(), fields.size(), 0) == std::ssize(fields) ? 0 : -1,
          failure);

  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started_;
  const std::string command = installed_prefix() + "/bin/edgedsm";
  pid_t child = 0;
  const int error = spawn({command, "collect", path_, std::to_string(hosts.size()),
                           fmt::format("{}", seconds.count()), std::to_string(status)},
                          environment_, input.get(), child);
  if (error != 0) {
    throw std::runtime_error(fmt::format("{} needs {}, which cannot be run: {}", path_variable,
                                         command, std::strerror(error)));
  }
  if (wait_for_end(child) != 0) throw std::runtime_error("the statistics were not written");
}

}  // namespace multiedge
