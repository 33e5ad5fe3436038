#include "link/raw_socket.hpp"

#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "link/socket_filter.h"
#include "link/spawn.hpp"

namespace multiedge {
namespace {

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
  if (const int error = spawn({path}, {}, far.get(), child); error != 0) {
    cause = fmt::format("{} cannot be run ({}). Its group may be one that you are not in", path,
                        std::strerror(error));
  } else {
    const int ending = wait_for_end(child);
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
  if (opened < 0 && errno == EPERM) {
    constexpr auto installed = "/libexec/edgedsm/helpers/multiedge-open-socket";
    return ask_helper(helper.empty() ? installed_prefix() + installed : helper);
  }
  Descriptor own(opened, "cannot open a packet socket (--link-type udp needs none)");
  checked(multiedge_filter_socket(opened), "cannot filter a packet socket");
  return own;
}

}  // namespace multiedge
