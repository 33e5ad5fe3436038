// Calls on descriptors, which are all node 0's: files, pipes, terminals and sockets.
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/timerfd.h>
#include <termios.h>

#include "io/carry.hpp"

namespace edgedsm::distribute {

ON_NODE_ZERO(close, value)
ON_NODE_ZERO(close_range, value)
ON_NODE_ZERO(dup, value)
ON_NODE_ZERO(dup2, value)
ON_NODE_ZERO(dup3, value)
ON_NODE_ZERO(lseek, value)
ON_NODE_ZERO(lseek64, value)
ON_NODE_ZERO(fsync, value)
ON_NODE_ZERO(fdatasync, value)
ON_NODE_ZERO(syncfs, value)
ON_NODE_ZERO(ftruncate, value)
ON_NODE_ZERO(ftruncate64, value)
ON_NODE_ZERO(fchmod, value)
ON_NODE_ZERO(fchown, value)
ON_NODE_ZERO(fchdir, value)
ON_NODE_ZERO(flock, value)
ON_NODE_ZERO(lockf, value)
ON_NODE_ZERO(lockf64, value)
ON_NODE_ZERO(fallocate, value)
ON_NODE_ZERO(fallocate64, value)
ON_NODE_ZERO(posix_fallocate, value)
ON_NODE_ZERO(posix_fallocate64, value)
ON_NODE_ZERO(posix_fadvise, value)
ON_NODE_ZERO(posix_fadvise64, value)
ON_NODE_ZERO(readahead, value)
ON_NODE_ZERO(fpathconf, value)
ON_NODE_ZERO(isatty, value)
ON_NODE_ZERO(eventfd, value)
ON_NODE_ZERO(memfd_create, text)
ON_NODE_ZERO(pipe, fixed(2 * sizeof(int)))
ON_NODE_ZERO(pipe2, fixed(2 * sizeof(int)))
ON_NODE_ZERO_GIVING(lasting_text, ttyname, value)
ON_NODE_ZERO(tcgetattr, value, object<termios>)
ON_NODE_ZERO(tcsetattr, value, value, object<termios>)
ON_NODE_ZERO(tcdrain, value)
ON_NODE_ZERO(tcflush, value)
ON_NODE_ZERO(sync_file_range, value)
ON_NODE_ZERO(futimes, value, fixed(2 * sizeof(timeval)))
ON_NODE_ZERO(fstat, value, object<struct stat>)
ON_NODE_ZERO(fstat64, value, object<struct stat>)
ON_NODE_ZERO(fstatfs, value, object<struct statfs>)
ON_NODE_ZERO(fstatfs64, value, object<struct statfs>)
ON_NODE_ZERO(fstatvfs, value, object<struct statvfs>)
ON_NODE_ZERO(fstatvfs64, value, object<struct statvfs>)
ON_NODE_ZERO(futimens, value, fixed(2 * sizeof(timespec)))

ON_NODE_ZERO(read, value, direct(sized(2)))
ON_NODE_ZERO(write, value, direct(sized(2)))
ON_NODE_ZERO(pread, value, direct(sized(2)))
ON_NODE_ZERO(pread64, value, direct(sized(2)))
ON_NODE_ZERO(pwrite, value, direct(sized(2)))
ON_NODE_ZERO(pwrite64, value, direct(sized(2)))
ON_NODE_ZERO(__read_chk, value, direct(sized(2)))
ON_NODE_ZERO(__pread_chk, value, direct(sized(2)))
ON_NODE_ZERO(__pread64_chk, value, direct(sized(2)))
ON_NODE_ZERO(readv, value, vectors(2))
ON_NODE_ZERO(writev, value, vectors(2))
ON_NODE_ZERO(preadv, value, vectors(2))
ON_NODE_ZERO(preadv64, value, vectors(2))
ON_NODE_ZERO(pwritev, value, vectors(2))
ON_NODE_ZERO(pwritev64, value, vectors(2))
ON_NODE_ZERO(preadv2, value, vectors(2))
ON_NODE_ZERO(preadv64v2, value, vectors(2))
ON_NODE_ZERO(pwritev2, value, vectors(2))
ON_NODE_ZERO(pwritev64v2, value, vectors(2))
ON_NODE_ZERO(sendfile, value, value, object<off_t>)
ON_NODE_ZERO(sendfile64, value, value, object<off_t>)
ON_NODE_ZERO(copy_file_range, value, object<off_t>, value, object<off_t>)
ON_NODE_ZERO(splice, value, object<off_t>, value, object<off_t>)
ON_NODE_ZERO(eventfd_read, value, object<std::uint64_t>)
ON_NODE_ZERO(eventfd_write, value)
ON_NODE_ZERO(timerfd_create, value)
ON_NODE_ZERO(timerfd_gettime, value, object<itimerspec>)
ON_NODE_ZERO(timerfd_settime, value, value, object<itimerspec>, object<itimerspec>)

ON_NODE_ZERO(poll, sized(1, sizeof(pollfd)))
ON_NODE_ZERO(__poll_chk, sized(1, sizeof(pollfd)))
ON_NODE_ZERO(ppoll, sized(1, sizeof(pollfd)), value, object<timespec>, object<sigset_t>)
ON_NODE_ZERO(__ppoll_chk, sized(1, sizeof(pollfd)), value, object<timespec>, object<sigset_t>)
ON_NODE_ZERO(select, value, object<fd_set>, object<fd_set>, object<fd_set>, object<timeval>)
ON_NODE_ZERO(pselect, value, object<fd_set>, object<fd_set>, object<fd_set>, object<timespec>,
             object<sigset_t>)
ON_NODE_ZERO(epoll_create, value)
ON_NODE_ZERO(epoll_create1, value)
ON_NODE_ZERO(epoll_ctl, value, value, value, object<epoll_event>)
ON_NODE_ZERO(epoll_wait, value, counted(2, sizeof(epoll_event)))
ON_NODE_ZERO(epoll_pwait, value, counted(2, sizeof(epoll_event)), value, value, object<sigset_t>)

ON_NODE_ZERO(socket, value)
ON_NODE_ZERO(listen, value)
ON_NODE_ZERO(shutdown, value)
ON_NODE_ZERO(socketpair, value, value, value, fixed(2 * sizeof(int)))
ON_NODE_ZERO(bind, value, counted(2))
ON_NODE_ZERO(connect, value, counted(2))
ON_NODE_ZERO(accept, value, room_at(2), object<socklen_t>)
ON_NODE_ZERO(accept4, value, room_at(2), object<socklen_t>)
ON_NODE_ZERO(getsockname, value, room_at(2), object<socklen_t>)
ON_NODE_ZERO(getpeername, value, room_at(2), object<socklen_t>)
ON_NODE_ZERO(setsockopt, value, value, value, counted(4))
ON_NODE_ZERO(getsockopt, value, value, value, room_at(4), object<socklen_t>)
ON_NODE_ZERO(send, value, direct(sized(2)))
ON_NODE_ZERO(recv, value, direct(sized(2)))
ON_NODE_ZERO(__recv_chk, value, direct(sized(2)))
ON_NODE_ZERO(sendto, value, direct(sized(2)), value, value, counted(5))
ON_NODE_ZERO(recvfrom, value, direct(sized(2)), value, value, room_at(5), object<socklen_t>)
ON_NODE_ZERO(sendmsg, value, message)
ON_NODE_ZERO(recvmsg, value, message)

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" [[noreturn]] void __chk_fail();
// It has a seventh argument.
extern "C" ssize_t __recvfrom_chk(int socket, void* data, size_t bytes, size_t room, int flags,
                                  sockaddr* from, socklen_t* from_bytes) {
  if (bytes > room) __chk_fail();
  return recvfrom(socket, data, bytes, flags, from, from_bytes);
}
// NOLINTEND(bugprone-reserved-identifier)

}  // namespace edgedsm::distribute
