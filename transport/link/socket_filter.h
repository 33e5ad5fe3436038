// The filter on every packet socket of MultiEdge. The helper, which is in C, locks it in place.
#pragma once

#include <linux/filter.h>
#include <stdint.h>
#include <sys/socket.h>

// The frames of a run are UDP datagrams for 224.0.0.254, which RFC 4727 sets aside for experiments.
// No host joins that group and no router forwards it, so IP drops them without a word.
#define MULTIEDGE_RUN_GROUP 0xE00000FEU
// They go to this port if the receiver wants them joined again, and otherwise to the next.
#define MULTIEDGE_RUN_PORT 0x4D44U

/// Lets through MultiEdge's EtherType, and its runs. Returns what `setsockopt` does.
static inline int multiedge_filter_socket(int opened) {
  // Each jump gives the steps to skip if its test holds, and if not.
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 12),  // the EtherType
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x88B5, 11, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x0800, 0, 11),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 30),  // the IP destination
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, MULTIEDGE_RUN_GROUP, 0, 9),
      BPF_STMT(BPF_LD | BPF_B | BPF_ABS, 14),  // IPv4, with no options
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0x45, 0, 7),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 20),  // UDP, and no fragment
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, 0x3FFF00FF),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 17, 0, 4),
      BPF_STMT(BPF_LD | BPF_H | BPF_ABS, 36),  // the destination port
      BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, MULTIEDGE_RUN_PORT, 0, 2),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, MULTIEDGE_RUN_PORT + 1, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, UINT32_MAX),
      BPF_STMT(BPF_RET | BPF_K, 0),
  };
  const struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
  return setsockopt(opened, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
}
