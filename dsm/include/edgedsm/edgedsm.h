/* EdgeDSM: one program on many machines.
 *
 * `main` runs on node 0. The shared heap and the program's statics are shared, at equal addresses
 * on every node; stacks, malloc and thread-locals are private. A program without data races sees
 * sequentially consistent memory. Misuse ends the job with a message: no call returns an error. */
#ifndef EDGEDSM_EDGEDSM_H
#define EDGEDSM_EDGEDSM_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The job. */
int edsm_nodes(void);
int edsm_node(void);
/* Nodes times workers a node. */
int edsm_slots(void);
/* The node that runs a worker: slots fill node by node, then wrap around. */
int edsm_node_of(int worker);

/* Workers. `main` is worker 0. `argument` is passed as it is: point it at shared memory. */
int edsm_worker(void);
/* Runs `body` as workers 0 to `workers` - 1 and returns when all have. Only `main` may call it,
 * while no other worker runs. */
void edsm_run(int workers, void (*body)(void*), void* argument);
/* Starts one worker, with the lowest free number, and returns that number. */
int edsm_start(void (*body)(void*), void* argument);
void edsm_join(int worker);

/* Shared memory. Any worker may allocate and free. As with malloc, the contents are unspecified.
 * Blocks of 4096 bytes or more start on a page; smaller ones are aligned to 16 bytes. */
enum { EDSM_FIRST_TOUCH = -1, EDSM_BLOCK = -2, EDSM_CYCLIC = -3 };
void* edsm_malloc(size_t bytes);
/* `placement` is one of the above, or a node. `name` (copied; may be null) appears in messages. */
void* edsm_alloc(size_t bytes, const char* name, int placement);
void edsm_free(void* block);
/* Makes `node` the home of those pages in the range that have none yet. */
void edsm_place(void* address, size_t bytes, int node);
/* Fetches the range now, in place of a miss for each part of it later. */
void edsm_prefetch(const void* address, size_t bytes);

/* Synchronisation. Each object lives in shared memory, and is ready when all its bytes are zero. */
typedef struct {
  uint64_t opaque;
} edsm_lock_t;
typedef struct {
  uint64_t opaque;
} edsm_barrier_t;
typedef struct {
  uint64_t opaque;
} edsm_cond_t;
typedef struct {
  uint64_t opaque;
} edsm_semaphore_t;

void edsm_lock(edsm_lock_t* lock);
void edsm_unlock(edsm_lock_t* lock);
/* Returns once `workers` workers have called it. */
void edsm_barrier(edsm_barrier_t* barrier, int workers);
/* May return without a signal: call it in a loop. */
void edsm_cond_wait(edsm_cond_t* cond, edsm_lock_t* lock);
void edsm_cond_signal(edsm_cond_t* cond);
void edsm_cond_broadcast(edsm_cond_t* cond);
/* Each wait takes one post. */
void edsm_semaphore_post(edsm_semaphore_t* semaphore);
void edsm_semaphore_wait(edsm_semaphore_t* semaphore);

/* Sequentially consistent atomics on an aligned object of 1, 2, 4 or 8 bytes. Values are the
 * object's bits, in the low bytes. */
uint64_t edsm_atomic_load(const volatile void* object, size_t bytes);
/* These two return the earlier value. */
uint64_t edsm_atomic_exchange(volatile void* object, size_t bytes, uint64_t value);
uint64_t edsm_atomic_fetch_add(volatile void* object, size_t bytes, uint64_t addend);
/* Stores `value` if the object holds `expected`. Returns the earlier value either way. */
uint64_t edsm_atomic_compare_swap(volatile void* object, size_t bytes, uint64_t expected,
                                  uint64_t value);

/* The timed part, for the statistics. One worker marks it for the whole job. */
void edsm_roi_begin(void);
void edsm_roi_end(void);
/* Records the outcome of the program's own check as the statistics' `verified`. */
void edsm_set_verified(int passed);

#ifdef __cplusplus
}
#endif

#endif
