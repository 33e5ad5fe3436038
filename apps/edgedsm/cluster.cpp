#include "cluster.hpp"

#include <fmt/core.h>
#include <sys/personality.h>

#include "system.hpp"

namespace edgedsm::command {

void Cluster::become_node(std::size_t /*node*/, const std::string& program,
                          const std::vector<std::string>& arguments) {
  // Shared memory holds pointers to code and statics, so nodes need equal addresses. Where a
  // container denies this, the DSM compares the nodes' addresses and says so if they differ.
  constexpr unsigned long query = 0xffffffff;
  if (const int current = ::personality(query); current >= 0) {
    ::personality(current | ADDR_NO_RANDOMIZE);
  }
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments) argv.push_back(const_cast<char*>(argument.c_str()));
  argv.push_back(nullptr);
  ::execv(program.c_str(), argv.data());
  const int error = errno;
  throw std::system_error(error, std::generic_category(), fmt::format("cannot run '{}'", program));
}

}  // namespace edgedsm::command
