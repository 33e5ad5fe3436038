// What a file needs in order to include the tables in calls/. It defines EDGEDSM_ROW first.
#pragma once

#include <fcntl.h>
#include <mqueue.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/times.h>
#include <sys/timex.h>
#include <sys/utsname.h>
#include <termios.h>
#include <utime.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <ctime>

#include "linux/libc/signature.hpp"

namespace edgedsm::parameters {

// The sizes of arguments that depend on others, for `measured`.
std::size_t descriptor_set_bytes(const Registers& given);
std::size_t fcntl_bytes(const Registers& given);
std::size_t ioctl_bytes(const Registers& given);
std::size_t prctl_bytes(const Registers& given);
std::size_t futex_timeout_bytes(const Registers& given);
std::size_t queue_attribute_bytes(const Registers& given);
std::size_t queued_message_bytes(const Registers& given);
std::size_t msgctl_bytes(const Registers& given);
std::size_t semctl_bytes(const Registers& given);
std::size_t shmctl_bytes(const Registers& given);
std::size_t residency_bytes(const Registers& given);
std::size_t scheduling_attribute_bytes(const Registers& given);
/// The kernel uses one bit fewer than argument `at` says, in whole words.
template <std::size_t at>
std::size_t node_mask_bytes(const Registers& given) {
  return given[at] != 0 ? (given[at] + 62) / 64 * 8 : 0;
}

inline constexpr Parameter descriptor_set = measured(descriptor_set_bytes);

}  // namespace edgedsm::parameters

#define ON_NODE_ZERO(...) EDGEDSM_ROW(node_zero, value, __VA_ARGS__)
#define ON_NODE_ZERO_GIVING(...) EDGEDSM_ROW(node_zero, __VA_ARGS__)
#define WITH_STATE(...) EDGEDSM_ROW(node_zero_with_state, value, __VA_ARGS__)
#define WITH_STATE_GIVING(...) EDGEDSM_ROW(node_zero_with_state, __VA_ARGS__)
#define ON_OWN_NODE(...) EDGEDSM_ROW(own_node, value, __VA_ARGS__)
#define ON_OWN_NODE_GIVING(...) EDGEDSM_ROW(own_node, __VA_ARGS__)
