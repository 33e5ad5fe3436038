#include "link/raw_socket.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <cstring>
#include <stdexcept>

namespace multiedge {
namespace {

std::string installed_helper() {
  Dl_info library{};
  std::array<char, PATH_MAX> resolved{};
  if (dladdr(reinterpret_cast<void*>(&installed_helper), &library) != 0) {
    checked(realpath(library.dli_fname, resolved.data()) != nullptr ? 0 : -1,
            "cannot find the transport's library");
  }
  std::string path = resolved.data();
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  return path + "/libexec/edgedsm/helpers/multiedge-open-socket";
}

/// Gives 0 or why not.
int spawn(std::string path, int input, pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  const std::array<char*, 2> arguments{path.data(), nullptr};
  const std::array<char*, 1> environment{};
  const int error =
      posix_spawn(&child, path.c_str(), &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Gives -1 if none has come.
int receive_descriptor(int line) {
  char byte = 0;
  iovec data{&byte, 1};
  int received = -1;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof received)> control{};
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  if (recvmsg(line, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC) <= 0) return -1;
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    std::memcpy(&received, CMSG_DATA(rights), sizeof received);
  }
  return received;
}

Descriptor ask_helper(const std::string& path) {
  const std::string failure = "cannot get a packet socket from " + path;
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), failure);
  const Descriptor near(ends[0], failure);
  const Descriptor far(ends[1], failure);

  pid_t child = 0;
  std::string cause;
  if (const int error = spawn(path, far.get(), child); error != 0) {
    cause = fmt::format("{} cannot be run ({}). Its group may be one that you are not in", path,
                        std::strerror(error));
  } else {
    int ending = 0;
    while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
    }
    if (const int opened = receive_descriptor(near.get()); opened >= 0) return {opened, failure};
    const bool lacks_it = WIFEXITED(ending) && WEXITSTATUS(ending) == EPERM;
    cause = fmt::format("{} {}", path, lacks_it ? "does not hold it either" : "handed over none");
  }
  throw std::runtime_error(
      fmt::format("a packet socket needs CAP_NET_RAW, and {}. Root grants it with `setcap "
                  "cap_net_raw=ep {}`, on a local file system without nosuid; --link-type udp "
                  "needs no privilege",
                  cause, path));
}

}  // namespace

Descriptor open_raw_socket(const std::string& helper) {
  const int opened = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
  if (opened < 0 && errno == EPERM) return ask_helper(helper.empty() ? installed_helper() : helper);
  return {opened, "cannot open a packet socket (--link-type udp needs none)"};
}

}  // namespace multiedge
