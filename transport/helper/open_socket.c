// The only program of EdgeDSM that holds CAP_NET_RAW. It opens one packet socket, sends it over its
// stdin, which is a Unix socket, and exits with 0 or errno. It reads no argument, variable or
// input.
//
// The socket's filter is locked, so that it receives MultiEdge's frames only. Nothing limits what
// it sends: see docs/security.md.
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../link/socket_filter.h"

int main(void) {
  const int on = 1;
  const int opened = socket(AF_PACKET, SOCK_RAW, 0);
  if (opened < 0 || multiedge_filter_socket(opened) != 0 ||
      setsockopt(opened, SOL_SOCKET, SO_LOCK_FILTER, &on, sizeof on) != 0) {
    return errno;
  }

  char byte = 0;
  struct iovec data = {&byte, 1};
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof opened)] = {0};
  const struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  struct cmsghdr* rights = CMSG_FIRSTHDR(&message);
  *rights = (struct cmsghdr){
      .cmsg_len = CMSG_LEN(sizeof opened), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(rights), &opened, sizeof opened);
  return sendmsg(STDIN_FILENO, &message, MSG_NOSIGNAL) == 1 ? 0 : errno;
}
