// Reads and writes on descriptors, with buffers that may be in shared memory.
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <span>

#include "linux/libc/bounce.hpp"

using namespace edgedsm::bounce;

namespace {

/// Linux moves no more than this in one call.
constexpr std::size_t most_bytes = 0x7ffff000;

std::size_t capped(std::size_t bytes) { return std::min(bytes, most_bytes); }

enum class Direction { from_program, to_program };

/// One buffer stands in for all the parts, so the transfer is still a single system call.
template <class Transfer>
[[gnu::noinline]] ssize_t transfer_joined(Direction direction, std::span<const iovec> parts,
                                          Transfer transfer) {
  std::size_t total = 0;
  for (const iovec& part : parts) total = capped(total + capped(part.iov_len));
  const Buffer buffer(total);
  const auto copy = [&](std::size_t bytes) {
    char* joined = buffer.data();
    for (const iovec& part : parts) {
      const std::size_t length = std::min(part.iov_len, bytes);
      if (length == 0) continue;
      direction == Direction::from_program ? std::memcpy(joined, part.iov_base, length)
                                           : std::memcpy(part.iov_base, joined, length);
      joined += length;
      bytes -= length;
    }
  };
  if (direction == Direction::from_program) copy(total);
  const iovec whole{buffer.data(), total};
  const ssize_t moved = transfer(&whole, 1);
  if (direction == Direction::to_program && moved > 0) copy(moved);
  return moved;
}

/// `transfer(parts, count)` makes the call.
template <class Transfer>
ssize_t transfer_parts(Direction direction, const iovec* parts, std::size_t count,
                       Transfer transfer) {
  if (parts == nullptr || count > IOV_MAX) return transfer(parts, count);  // the kernel refuses it
  const std::span all(parts, count);
  const auto shared = [](const iovec& part) { return is_shared(part.iov_base); };
  if (!is_shared(parts) && std::none_of(all.begin(), all.end(), shared)) {
    return transfer(parts, count);
  }
  return transfer_joined(direction, all, transfer);
}

template <class Function, class... Rest>
ssize_t vectored(Function function, Direction direction, int file, const iovec* parts, int count,
                 Rest... rest) {
  return transfer_parts(direction, parts, count, [&](const iovec* used, std::size_t used_count) {
    return function(file, used, static_cast<int>(used_count), rest...);
  });
}

msghdr with_parts(msghdr message, const iovec* parts, std::size_t count) {
  message.msg_iov = const_cast<iovec*>(parts);
  message.msg_iovlen = count;
  return message;
}

/// The room for an address that a call returns.
auto address_room(sockaddr* address, const socklen_t* bytes) {
  return in_out(address, is_shared(address) && bytes != nullptr ? *bytes : 0);
}

bool any_is_shared(const mmsghdr* messages, unsigned count) {
  const auto shared_part = [](const iovec& part) { return is_shared(part.iov_base); };
  const auto shared = [&](const mmsghdr& each) {
    const msghdr& message = each.msg_hdr;
    return is_shared(message.msg_name) || is_shared(message.msg_control) ||
           is_shared(message.msg_iov) ||
           std::ranges::any_of(std::span(message.msg_iov, message.msg_iovlen), shared_part);
  };
  return is_shared(messages) || std::ranges::any_of(std::span(messages, count), shared);
}

/// `transfer(message, first)` moves one message. An error counts only if it is the first one's.
int transfer_each(mmsghdr* messages, unsigned count, auto transfer) {
  for (unsigned done = 0; done < count; ++done) {
    const ssize_t bytes = transfer(messages[done].msg_hdr, done == 0);
    if (bytes < 0) return done != 0 ? static_cast<int>(done) : -1;
    messages[done].msg_len = static_cast<unsigned>(bytes);
  }
  return static_cast<int>(count);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

ssize_t read(int file, void* data, size_t bytes) {
  return EDGEDSM_BOUNCE(read, file, out(data, capped(bytes)), capped(bytes));
}
ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
  return EDGEDSM_BOUNCE(pread, file, out(data, capped(bytes)), capped(bytes), offset);
}
ssize_t write(int file, const void* data, size_t bytes) {
  return EDGEDSM_BOUNCE(write, file, in(data, capped(bytes)), capped(bytes));
}
ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  return EDGEDSM_BOUNCE(pwrite, file, in(data, capped(bytes)), capped(bytes), offset);
}

ssize_t readv(int file, const iovec* parts, int count) {
  return vectored(EDGEDSM_NEXT(readv), Direction::to_program, file, parts, count);
}
ssize_t preadv(int file, const iovec* parts, int count, off_t offset) {
  return vectored(EDGEDSM_NEXT(preadv), Direction::to_program, file, parts, count, offset);
}
ssize_t preadv2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return vectored(EDGEDSM_NEXT(preadv2), Direction::to_program, file, parts, count, offset, flags);
}
ssize_t writev(int file, const iovec* parts, int count) {
  return vectored(EDGEDSM_NEXT(writev), Direction::from_program, file, parts, count);
}
ssize_t pwritev(int file, const iovec* parts, int count, off_t offset) {
  return vectored(EDGEDSM_NEXT(pwritev), Direction::from_program, file, parts, count, offset);
}
ssize_t pwritev2(int file, const iovec* parts, int count, off_t offset, int flags) {
  return vectored(EDGEDSM_NEXT(pwritev2), Direction::from_program, file, parts, count, offset,
                  flags);
}

ssize_t send(int socket, const void* data, size_t bytes, int flags) {
  return EDGEDSM_BOUNCE(send, socket, in(data, capped(bytes)), capped(bytes), flags);
}
ssize_t sendto(int socket, const void* data, size_t bytes, int flags, const sockaddr* to,
               socklen_t to_bytes) {
  return EDGEDSM_BOUNCE(sendto, socket, in(data, capped(bytes)), capped(bytes), flags,
                        in(to, to_bytes), to_bytes);
}
ssize_t recv(int socket, void* data, size_t bytes, int flags) {
  return EDGEDSM_BOUNCE(recv, socket, out(data, capped(bytes)), capped(bytes), flags);
}
ssize_t recvfrom(int socket, void* data, size_t bytes, int flags, sockaddr* from,
                 socklen_t* from_bytes) {
  return EDGEDSM_BOUNCE(recvfrom, socket, out(data, capped(bytes)), capped(bytes), flags,
                        address_room(from, from_bytes), in_out(from_bytes));
}

ssize_t sendmsg(int socket, const msghdr* message, int flags) {
  const auto send_parts = [&](const iovec* parts, std::size_t count) {
    const auto send_all = [&](const void* name, const void* control) {
      msghdr own = with_parts(*message, parts, count);
      own.msg_name = const_cast<void*>(name);
      own.msg_control = const_cast<void*>(control);
      return EDGEDSM_NEXT(sendmsg)(socket, &own, flags);
    };
    return call(send_all, in<void>(message->msg_name, message->msg_namelen),
                in<void>(message->msg_control, message->msg_controllen));
  };
  return transfer_parts(Direction::from_program, message->msg_iov, message->msg_iovlen, send_parts);
}

ssize_t recvmsg(int socket, msghdr* message, int flags) {
  const auto receive_parts = [&](const iovec* parts, std::size_t count) {
    const auto receive_all = [&](void* name, void* control) {
      msghdr own = with_parts(*message, parts, count);
      own.msg_name = name;
      own.msg_control = control;
      const ssize_t received = EDGEDSM_NEXT(recvmsg)(socket, &own, flags);
      message->msg_namelen = own.msg_namelen;
      message->msg_controllen = own.msg_controllen;
      message->msg_flags = own.msg_flags;
      return received;
    };
    return call(receive_all, in_out(message->msg_name, message->msg_namelen),
                in_out(message->msg_control, message->msg_controllen));
  };
  return transfer_parts(Direction::to_program, message->msg_iov, message->msg_iovlen,
                        receive_parts);
}

int sendmmsg(int socket, mmsghdr* messages, unsigned count, int flags) {
  if (!any_is_shared(messages, count))
    return EDGEDSM_NEXT(sendmmsg)(socket, messages, count, flags);
  return transfer_each(messages, count,
                       [&](msghdr& message, bool) { return sendmsg(socket, &message, flags); });
}

// The kernel too looks at the time only between messages.
int recvmmsg(int socket, mmsghdr* messages, unsigned count, int flags, timespec* limit) {
  if (!any_is_shared(messages, count))
    return EDGEDSM_BOUNCE(recvmmsg, socket, messages, count, flags, in_out(limit));
  using namespace std::chrono;
  const auto start = steady_clock::now();
  return transfer_each(messages, count, [&](msghdr& message, bool first) -> ssize_t {
    if (!first && limit != nullptr &&
        steady_clock::now() - start >= seconds(limit->tv_sec) + nanoseconds(limit->tv_nsec))
      return -1;
    const bool waits = first || (flags & MSG_WAITFORONE) == 0;
    return recvmsg(socket, &message, (flags & ~MSG_WAITFORONE) | (waits ? 0 : MSG_DONTWAIT));
  });
}

// What _FORTIFY_SOURCE calls: `room` is the size of the buffer.
[[noreturn]] void __chk_fail();

ssize_t __read_chk(int file, void* data, size_t bytes, size_t room) {
  if (bytes > room) __chk_fail();
  return read(file, data, bytes);
}
ssize_t __pread_chk(int file, void* data, size_t bytes, off_t offset, size_t room) {
  if (bytes > room) __chk_fail();
  return pread(file, data, bytes, offset);
}
ssize_t __recv_chk(int socket, void* data, size_t bytes, size_t room, int flags) {
  if (bytes > room) __chk_fail();
  return recv(socket, data, bytes, flags);
}
ssize_t __recvfrom_chk(int socket, void* data, size_t bytes, size_t room, int flags, sockaddr* from,
                       socklen_t* from_bytes) {
  if (bytes > room) __chk_fail();
  return recvfrom(socket, data, bytes, flags, from, from_bytes);
}

EDGEDSM_SAME(pread64, pread);
EDGEDSM_SAME(pwrite64, pwrite);
EDGEDSM_SAME(preadv64, preadv);
EDGEDSM_SAME(pwritev64, pwritev);
EDGEDSM_SAME(preadv64v2, preadv2);
EDGEDSM_SAME(pwritev64v2, pwritev2);
EDGEDSM_SAME(__pread64_chk, __pread_chk);

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
