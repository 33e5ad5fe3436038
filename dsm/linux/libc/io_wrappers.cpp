// Reads and writes on descriptors, with buffers that may be in shared memory.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <chrono>
#include <climits>
#include <span>
#include <utility>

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

/// An array whose private copy might not fit on the node moves in pieces.
constexpr std::size_t piece_bytes = std::size_t{4} << 20;

/// `transfer(parts, count, done)` makes the call, when `done` bytes have moved already. An error
/// counts only if it is the first piece's.
ssize_t transfer_in_pieces(Direction direction, std::span<const iovec> parts, auto transfer) {
  std::size_t done = 0;
  for (const iovec& part : parts) {
    for (std::size_t at = 0; at < part.iov_len && done < most_bytes;) {
      const iovec piece{static_cast<char*>(part.iov_base) + at,
                        std::min({part.iov_len - at, piece_bytes, most_bytes - done})};
      const ssize_t moved = transfer_parts(
          direction, &piece, 1,
          [&](const iovec* used, auto count) { return transfer(used, count, done); });
      if (moved < 0 && done == 0) return moved;
      done += std::max<ssize_t>(moved, 0);
      at += piece.iov_len;
      if (std::cmp_less(moved, piece.iov_len)) return static_cast<ssize_t>(done);
    }
  }
  return static_cast<ssize_t>(done);
}

bool is_large_and_shared(const iovec& part) {
  return part.iov_len > piece_bytes && capped(part.iov_len) > largest_copy() &&
         is_shared(part.iov_base);
}

/// A second read of a pipe or a socket could block, where one large read would have returned.
bool goes_in_pieces(Direction direction, int file, const iovec& part) {
  struct stat status{};
  return is_large_and_shared(part) && (direction == Direction::from_program ||
                                       (fstat(file, &status) == 0 && S_ISREG(status.st_mode)));
}

/// An offset of -1 stands for the file's own position.
off_t advanced(off_t offset, std::size_t bytes) {
  return offset < 0 ? offset : offset + static_cast<off_t>(bytes);
}
int advanced(int flags, std::size_t /*bytes*/) { return flags; }

template <class Function, class... Rest>
ssize_t vectored(Function function, Direction direction, int file, const iovec* parts, int count,
                 Rest... rest) {
  const auto transfer = [&](const iovec* used, std::size_t used_count,
                            [[maybe_unused]] std::size_t done = 0) {
    return function(file, used, static_cast<int>(used_count), advanced(rest, done)...);
  };
  if (parts != nullptr && count > 0 && count <= IOV_MAX &&
      std::any_of(parts, parts + count,
                  [&](const iovec& part) { return goes_in_pieces(direction, file, part); }))
    return transfer_in_pieces(direction, std::span(parts, count), transfer);
  return transfer_parts(direction, parts, count, transfer);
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
  if (const iovec whole{data, bytes}; is_large_and_shared(whole))
    return vectored(EDGEDSM_NEXT(readv), Direction::to_program, file, &whole, 1);
  return EDGEDSM_BOUNCE(read, file, out(data, capped(bytes)), capped(bytes));
}
ssize_t pread(int file, void* data, size_t bytes, off_t offset) {
  if (const iovec whole{data, bytes}; is_large_and_shared(whole))
    return vectored(EDGEDSM_NEXT(preadv), Direction::to_program, file, &whole, 1, offset);
  return EDGEDSM_BOUNCE(pread, file, out(data, capped(bytes)), capped(bytes), offset);
}
ssize_t write(int file, const void* data, size_t bytes) {
  if (const iovec whole{const_cast<void*>(data), bytes}; is_large_and_shared(whole))
    return vectored(EDGEDSM_NEXT(writev), Direction::from_program, file, &whole, 1);
  return EDGEDSM_BOUNCE(write, file, in(data, capped(bytes)), capped(bytes));
}
ssize_t pwrite(int file, const void* data, size_t bytes, off_t offset) {
  if (const iovec whole{const_cast<void*>(data), bytes}; is_large_and_shared(whole))
    return vectored(EDGEDSM_NEXT(pwritev), Direction::from_program, file, &whole, 1, offset);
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
