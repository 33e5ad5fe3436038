/* Each node writes to the next with a notification and reads the bytes back, all from C. */
#include <multiedge/multiedge.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BYTES = 100000, MOST_NODES = 256 };

static void expect(int status, int wanted, const char* step) {
  if (status == wanted) return;
  fprintf(stderr, "%s: %s\n", step, multiedge_describe(status));
  exit(EXIT_FAILURE);
}

static void add_bytes(void* total, unsigned from, uint64_t address, uint64_t bytes) {
  (void)from;
  (void)address;
  atomic_fetch_add((atomic_ullong*)total, bytes);
}

static int all_arrived(void* total) { return atomic_load((atomic_ullong*)total) == BYTES; }

int main(void) {
  static unsigned char inbox[BYTES];
  static unsigned char source[BYTES];
  static unsigned char back[BYTES];
  static atomic_ullong notified;
  uint64_t inboxes[MOST_NODES];
  multiedge_endpoint* endpoint = NULL;
  expect(multiedge_open(&endpoint), MULTIEDGE_OK, "open");
  expect(multiedge_register(endpoint, inbox, BYTES), MULTIEDGE_OK, "register");
  expect(multiedge_on_notification(endpoint, add_bytes, &notified), MULTIEDGE_OK, "handler");
  expect(multiedge_connect(endpoint), MULTIEDGE_OK, "connect");
  expect(multiedge_register(endpoint, back, BYTES), MULTIEDGE_SETUP_FAILED, "late register");
  expect(multiedge_exchange(endpoint, (uintptr_t)inbox, inboxes), MULTIEDGE_OK, "exchange");

  const unsigned self = multiedge_self(endpoint);
  const multiedge_connection next = {endpoint, (self + 1) % multiedge_nodes(endpoint)};
  const uint64_t remote = inboxes[next.peer];
  for (unsigned i = 0; i < BYTES; ++i) source[i] = (unsigned char)(i % 251 + next.peer);
  multiedge_handle handle;
  multiedge_rdma_operation(next, remote, source, BYTES, MULTIEDGE_WRITE, MULTIEDGE_NOTIFY, NULL);
  multiedge_rdma_operation(next, remote, back, BYTES, MULTIEDGE_READ, MULTIEDGE_BACKWARD_FENCE,
                           &handle);
  expect(multiedge_wait(handle), MULTIEDGE_OK, "read");
  expect(multiedge_test(handle), MULTIEDGE_OK, "test");
  multiedge_rdma_operation(next, remote + BYTES, source, 1, MULTIEDGE_WRITE, 0, &handle);
  expect(multiedge_wait(handle), MULTIEDGE_BAD_ADDRESS, "write past the end");
  expect(multiedge_wait_until(endpoint, all_arrived, &notified), MULTIEDGE_OK, "notification");
  expect(multiedge_close(endpoint), MULTIEDGE_OK, "close");

  const int right = memcmp(source, back, BYTES) == 0 &&
                    inbox[BYTES - 1] == (unsigned char)((BYTES - 1) % 251 + self);
  if (!right) fputs("wrong bytes\n", stderr);
  return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
