// The only program of EdgeDSM that holds CAP_NET_RAW. It opens one packet socket, sends it over its
// stdin, which is a Unix socket, and exits with 0 or errno. It reads no argument, variable or
// input.
//
// The socket's filter is locked, so that it receives MultiEdge's frames only. Nothing limits what
// it sends: see docs/security.md.
#include <errno.h>
#include <linux/filter.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ether_type_offset = 12, multiedge_ether_type = 0x88B5 };

int main(void) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, ether_type_offset),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, multiedge_ether_type, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  const int on = 1;
  const int opened = socket(AF_PACKET, SOCK_RAW, 0);
  if (opened < 0 || setsockopt(opened, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter) != 0 ||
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
