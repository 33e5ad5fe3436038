// How many bytes an argument points to, also where another argument says what it is.
#include <linux/futex.h>
#include <linux/sockios.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <cwchar>

#include "base/failure.hpp"
#include "linux/libc/bounce.hpp"
#include "linux/libc/rows.hpp"

namespace edgedsm {

std::size_t Signature::bytes_at(std::size_t at, const Registers& given) const {
  const Parameter& parameter = parameters[at];
  if (parameter.measure != nullptr) return parameter.measure(given);
  if (parameter.kind == Parameter::Kind::text) {
    const std::size_t length = parameter.bytes == 1 ? std::strlen(pointer_in<char>(given[at]))
                                                    : std::wcslen(pointer_in<wchar_t>(given[at]));
    return (length + 1) * parameter.bytes;
  }
  if (parameter.count == Parameter::none) return parameter.bytes;
  Register count = given[parameter.count];
  if (parameter.count_type == Parameter::Count::pointer_to_integer)
    count = count != 0 ? *pointer_in<socklen_t>(count) : 0;
  if (parameter.count_type != Parameter::Count::size) count = std::max(static_cast<int>(count), 0);
  return parameter.bytes * count *
         (parameter.other_count != Parameter::none ? given[parameter.other_count] : 1);
}

namespace parameters {

std::size_t descriptor_set_bytes(const Registers& given) {
  const std::size_t descriptors = std::max(static_cast<int>(given[0]), 0);
  return (descriptors + 63) / 64 * 8;
}

std::size_t fcntl_bytes(const Registers& given) {
  switch (static_cast<int>(given[1])) {
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
      return sizeof(struct flock);
    case F_GETOWN_EX:
    case F_SETOWN_EX:
      return sizeof(f_owner_ex);
    case F_GET_RW_HINT:
    case F_SET_RW_HINT:
      return sizeof(std::uint64_t);
    default:
      return 0;
  }
}

std::size_t ioctl_bytes(const Registers& given) {
  // Four words of flags, the line discipline, and 19 characters: less than the C library's.
  constexpr std::size_t kernel_termios_bytes = 36;
  const auto request = static_cast<unsigned>(given[1]);
  switch (request) {
    case FIONREAD:
    case FIONBIO:
    case FIOASYNC:
    case TIOCOUTQ:
    case TIOCGPGRP:
    case TIOCSPGRP:
    case TIOCGSID:
    case TIOCMGET:
    case TIOCMSET:
    case SIOCATMARK:
      return sizeof(int);
    case TIOCGWINSZ:
    case TIOCSWINSZ:
      return sizeof(winsize);
    case TCGETS:
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
      return kernel_termios_bytes;
    case SIOCGIFNAME:
    case SIOCGIFFLAGS:
    case SIOCGIFADDR:
    case SIOCGIFBRDADDR:
    case SIOCGIFNETMASK:
    case SIOCGIFMTU:
    case SIOCGIFHWADDR:
    case SIOCGIFINDEX:
      return sizeof(ifreq);
    case FIOCLEX:
    case FIONCLEX:
    case TIOCNOTTY:
      return 0;
    default:
      // Newer requests hold their argument's size, but some of them take a value all the same.
      if (!bounce::is_shared(pointer_in<void>(given[2]))) return 0;
      if (_IOC_SIZE(request) == 0)
        fail_with("ioctl {:#x} has an argument of unknown size in shared memory", request);
      return _IOC_SIZE(request);
  }
}

std::size_t prctl_bytes(const Registers& given) {
  constexpr std::size_t name_bytes = 16;
  switch (static_cast<int>(given[0])) {
    case PR_SET_NAME:
      return std::min(strnlen(pointer_in<char>(given[1]), name_bytes) + 1, name_bytes);
    case PR_GET_NAME:
      return name_bytes;
    case PR_GET_PDEATHSIG:
    case PR_GET_CHILD_SUBREAPER:
    case PR_GET_TSC:
      return sizeof(int);
    case PR_GET_TID_ADDRESS:
      return sizeof(void*);
    default:
      return 0;
  }
}

std::size_t futex_timeout_bytes(const Registers& given) {
  const int operation = static_cast<int>(given[1]) & FUTEX_CMD_MASK;
  const bool waits = operation == FUTEX_WAIT || operation == FUTEX_WAIT_BITSET ||
                     operation == FUTEX_LOCK_PI || operation == FUTEX_WAIT_REQUEUE_PI;
  return waits ? sizeof(timespec) : 0;
}

std::size_t queue_attribute_bytes(const Registers& given) {
  return (given[1] & O_CREAT) != 0 ? sizeof(mq_attr) : 0;
}

std::size_t queued_message_bytes(const Registers& given) { return sizeof(long) + given[2]; }

std::size_t msgctl_bytes(const Registers& given) {
  const auto command = static_cast<int>(given[1]);
  if (command == IPC_INFO || command == MSG_INFO) return sizeof(msginfo);
  return command != IPC_RMID ? sizeof(msqid_ds) : 0;
}

std::size_t semctl_bytes(const Registers& given) {
  switch (static_cast<int>(given[2])) {
    case IPC_STAT:
    case IPC_SET:
    case SEM_STAT:
      return sizeof(semid_ds);
    case IPC_INFO:
    case SEM_INFO:
      return sizeof(seminfo);
    case GETALL:
    case SETALL: {
      semid_ds set{};
      semctl(static_cast<int>(given[0]), 0, IPC_STAT, &set);
      return set.sem_nsems * sizeof(unsigned short);
    }
    default:
      return 0;
  }
}

std::size_t shmctl_bytes(const Registers& given) {
  const auto command = static_cast<int>(given[1]);
  if (command == IPC_INFO) return sizeof(shminfo);
  if (command == SHM_INFO) return sizeof(shm_info);
  return command == IPC_STAT || command == IPC_SET || command == SHM_STAT ? sizeof(shmid_ds) : 0;
}

std::size_t residency_bytes(const Registers& given) {
  const auto page_bytes = static_cast<std::size_t>(getpagesize());
  return (given[1] + page_bytes - 1) / page_bytes;
}

/// Its first word is its size, or zero for the first version's.
std::size_t scheduling_attribute_bytes(const Registers& given) {
  constexpr std::size_t first_version_bytes = 48;
  return std::max<std::size_t>(*pointer_in<std::uint32_t>(given[1]), first_version_bytes);
}

}  // namespace parameters
}  // namespace edgedsm
