// `fcntl` and `ioctl`, whose request says what their third argument is.
#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/failure.hpp"
#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

/// The argument is a value if `bytes` is zero.
Register control(const char* name, void* function, std::size_t bytes, const Registers& given) {
  using namespace parameters;
  return carry(name, function,
               {Where::node_zero, Result::value, {value, value, bytes != 0 ? fixed(bytes) : value}},
               given);
}

std::size_t fcntl_bytes(int request) {
  switch (request) {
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
    default:
      return 0;
  }
}

/// Newer requests hold their argument's size.
std::size_t ioctl_bytes(unsigned request, Register argument) {
  if (request == FIONREAD || request == FIONBIO) return sizeof(int);
  if (request == TIOCGWINSZ || request == TIOCSWINSZ) return sizeof(winsize);
  if (_IOC_SIZE(request) == 0 && is_shared(reinterpret_cast<void*>(argument)))
    fail_with("ioctl {:#x} is not carried across nodes", request);
  return is_shared(reinterpret_cast<void*>(argument)) ? _IOC_SIZE(request) : 0;
}

}  // namespace

EDGEDSM_STAND_IN(fcntl) {
  return control("fcntl", NextSymbol<"fcntl">::get(), fcntl_bytes(static_cast<int>(given[1])),
                 given);
}
EDGEDSM_STAND_IN(fcntl64) { return body_of_fcntl(given); }
EDGEDSM_STAND_IN(ioctl) {
  const std::size_t bytes =
      must_carry() ? ioctl_bytes(static_cast<unsigned>(given[1]), given[2]) : 0;
  return control("ioctl", NextSymbol<"ioctl">::get(), bytes, given);
}

}  // namespace edgedsm::distribute
