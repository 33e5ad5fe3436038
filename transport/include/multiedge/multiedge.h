/* MultiEdge from C, with the single operation call of the MultiEdge paper.
 *
 * Settings come from the EDGEDSM_* variables. A call that returns an int returns a status. */
#ifndef MULTIEDGE_MULTIEDGE_H
#define MULTIEDGE_MULTIEDGE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum multiedge_status {
  MULTIEDGE_OK,
  MULTIEDGE_PENDING,
  MULTIEDGE_BAD_ADDRESS,
  MULTIEDGE_BAD_ARGUMENT,
  MULTIEDGE_NO_HANDLER,
  MULTIEDGE_OUT_OF_MEMORY,
  MULTIEDGE_PEER_LOST,
  MULTIEDGE_CLOSED,
  MULTIEDGE_SETUP_FAILED
};

enum multiedge_operation { MULTIEDGE_WRITE, MULTIEDGE_READ };

/* As `multiedge::Flags`. */
enum multiedge_flag {
  MULTIEDGE_BACKWARD_FENCE = 1,
  MULTIEDGE_FORWARD_FENCE = 2,
  MULTIEDGE_NOTIFY = 4,
  MULTIEDGE_COPY = 8,
  MULTIEDGE_MORE = 16
};

typedef struct multiedge_endpoint multiedge_endpoint;

/* Every node is connected to every other, so a connection is only a name for a peer. */
typedef struct {
  multiedge_endpoint* endpoint;
  unsigned peer;
} multiedge_connection;

/* A plain value that needs no freeing. */
typedef struct {
  multiedge_connection connection;
  int refusal;
  uint64_t operation;
} multiedge_handle;

/* Runs in a thread of the engine, and must not wait. */
typedef void multiedge_notification(void* context, unsigned from, uint64_t address, uint64_t bytes);

/* For MULTIEDGE_SETUP_FAILED: the cause of this thread's last such failure. */
const char* multiedge_describe(int status);

/* Joins the job and opens this node's links. */
int multiedge_open(multiedge_endpoint** endpoint);
/* Before `multiedge_connect`: lets peers reach a range, of which there may be 64. With
 * EDGEDSM_ANY_ADDRESS=on they reach all memory, and nothing needs to be registered. */
int multiedge_register(multiedge_endpoint* endpoint, void* start, size_t bytes);
/* Before `multiedge_connect`. */
int multiedge_on_notification(multiedge_endpoint* endpoint, multiedge_notification* handler,
                              void* context);
/* Collective. */
int multiedge_connect(multiedge_endpoint* endpoint);
/* Collective: `all` gets each node's `mine`, such as the address of a buffer. */
int multiedge_exchange(multiedge_endpoint* endpoint, uint64_t mine, uint64_t* all);
/* Collective: completes all operations, reports the statistics and frees the endpoint. */
int multiedge_close(multiedge_endpoint* endpoint);

unsigned multiedge_self(const multiedge_endpoint* endpoint);
unsigned multiedge_nodes(const multiedge_endpoint* endpoint);

/* Starts a remote write or read. `handle` may be null. */
int multiedge_rdma_operation(multiedge_connection connection, uint64_t remote_address,
                             void* local_address, size_t bytes, enum multiedge_operation operation,
                             unsigned flags, multiedge_handle* handle);
int multiedge_test(multiedge_handle handle);
int multiedge_wait(multiedge_handle handle);
/* Waits until `done` returns non-zero. It is asked again whenever an operation has been performed
 * here or has completed. */
int multiedge_wait_until(multiedge_endpoint* endpoint, int (*done)(void*), void* context);

#ifdef __cplusplus
}
#endif

#endif
