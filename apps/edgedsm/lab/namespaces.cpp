#include "lab/namespaces.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/capability.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <fstream>

namespace edgedsm::command {
namespace {

bool write_process_file(pid_t process, const char* name, const std::string& text) {
  const Descriptor file(
      ::open(fmt::format("/proc/{}/{}", process, name).c_str(), O_WRONLY | O_CLOEXEC));
  return file && ::write(file.get(), text.data(), text.size()) >= 0;
}

/// Maps every id of this user namespace to itself.
std::string identity_map(const char* name) {
  std::ifstream own(fmt::format("/proc/self/{}", name));
  std::string map;
  for (std::uint64_t first = 0, outside = 0, count = 0; own >> first >> outside >> count;) {
    map += fmt::format("{0} {0} {1}\n", first, count);
  }
  return map;
}

/// Root maps all ids, or it would lose its access to other users' files. Others may map their own.
bool map_ids(pid_t process) {
  const auto map_all = [&](const char* name) {
    return write_process_file(process, name, identity_map(name));
  };
  const auto map_own = [&](const char* name, unsigned own) {
    return write_process_file(process, name, fmt::format("{0} {0} 1\n", own));
  };
  return (map_all("uid_map") || map_own("uid_map", ::geteuid())) &&
         (map_all("gid_map") ||
          (write_process_file(process, "setgroups", "deny") && map_own("gid_map", ::getegid())));
}

bool raise_loopback() {
  const Descriptor socket(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq request{};
  std::memcpy(request.ifr_name, "lo", sizeof "lo");
  request.ifr_flags = IFF_UP;
  return socket && ::ioctl(socket.get(), SIOCSIFFLAGS, &request) == 0;
}

/// A child that makes the namespaces and holds them until the launcher has entered. AppArmor may
/// grant a user namespace with no capabilities in it, and there is no way back out of one.
class Scout {
 public:
  explicit Scout(int kinds) {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
            "cannot make a socket pair");
    line_ = Descriptor(ends[0]);
    Descriptor far_end(ends[1]);
    process_ = checked(::fork(), "cannot start a process");
    if (process_ == 0) {
      line_.close();
      int error = ::unshare(kinds) == 0 && raise_loopback() ? 0 : errno;
      ::send(far_end.get(), &error, sizeof error, MSG_NOSIGNAL);
      ::recv(far_end.get(), &error, sizeof error, 0);
      ::_exit(0);
    }
    far_end.close();
    // If a filter kills the child for trying, nothing comes and the error stays.
    ::recv(line_.get(), &error_, sizeof error_, 0);
  }
  ~Scout() {
    line_.close();
    ::waitpid(process_, nullptr, 0);
  }
  Scout(const Scout&) = delete;
  Scout& operator=(const Scout&) = delete;

  pid_t process() const { return process_; }
  int error() const { return error_; }
  Descriptor open_namespace(const char* kind) const {
    const std::string path = fmt::format("/proc/{}/ns/{}", process_, kind);
    return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  }

 private:
  Descriptor line_;
  pid_t process_;
  int error_ = EPERM;
};

/// Gives 0, or why not.
int follow_scout(int kinds) {
  const Scout scout(kinds);
  if (scout.error() != 0) return scout.error();
  const Descriptor network = scout.open_namespace("net");
  if (!network) return errno;
  if ((kinds & CLONE_NEWUSER) != 0) {
    if (!map_ids(scout.process())) return errno;
    const Descriptor user = scout.open_namespace("user");
    if (!user || ::setns(user.get(), CLONE_NEWUSER) != 0) return errno;
  }
  checked(::setns(network.get(), CLONE_NEWNET), "cannot enter the lab's network namespace");
  return 0;
}

}  // namespace

void leave_host_network() {
  const int error = follow_scout(CLONE_NEWUSER | CLONE_NEWNET);
  // Root can do without a user namespace.
  if (error == 0 || follow_scout(CLONE_NEWNET) == 0) return;
  throw NamespacesForbidden(
      fmt::format("user namespaces are not allowed here ({})",
                  error == ENOSPC ? "a limit in /proc/sys/user is reached" : std::strerror(error)));
}

void keep_network_capabilities() {
  constexpr const char* failure = "cannot pass on the lab's capabilities";
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  checked(::syscall(SYS_capget, &header, sets.data()), failure);
  sets[0].inheritable |= CAP_TO_MASK(CAP_NET_RAW) | CAP_TO_MASK(CAP_NET_ADMIN);
  checked(::syscall(SYS_capset, &header, sets.data()), failure);
  for (const unsigned long capability : {CAP_NET_RAW, CAP_NET_ADMIN}) {
    checked(::prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0UL, 0UL), failure);
  }
}

NetworkNamespace NetworkNamespace::current() {
  return NetworkNamespace(Descriptor(checked(::open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC),
                                             "cannot open a network namespace")));
}

NetworkNamespace NetworkNamespace::create() {
  checked(::unshare(CLONE_NEWNET),
          "cannot make a network namespace (user.max_net_namespaces limits them)");
  checked(raise_loopback() ? 0 : -1, "cannot bring up a node's loopback");
  return current();
}

void NetworkNamespace::enter() const {
  checked(::setns(file_.get(), CLONE_NEWNET), "cannot enter a network namespace");
}

}  // namespace edgedsm::command
