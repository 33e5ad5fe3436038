// What the program holds for a stream of node 0's.
//
// <stdio.h> reads a FILE inline, in `getc_unlocked` and its kin, and node 0's FILEs are private. So
// the program gets a *handle*: a shared FILE with no buffer, which sends those functions to the
// library. `stdin`, `stdout` and `stderr` are their own handles, being at one address on all nodes.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdio>

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

bool is_standard_or_null(const FILE* handle);

/// These three run on node 0.
FILE* make_handle(FILE* stream);
FILE* stream_of(FILE* handle);
int end_and_error_of(const FILE* stream);

/// For the inline forms of `feof` and `ferror`.
void show_end_and_error(FILE* handle, int flags);
void free_handle(FILE* handle);

/// Whether this node knows that the program uses `flockfile`. Node 0 knows it before any such lock
/// is taken. Until then the C library's own lock there is enough, and no call takes a turn.
inline constinit std::atomic<bool> streams_take_turns{false};

/// Holds the lock that `flockfile` takes, while it lives.
class StreamTurn {
 public:
  explicit StreamTurn(FILE* handle);
  ~StreamTurn();
  StreamTurn(const StreamTurn&) = delete;
  StreamTurn& operator=(const StreamTurn&) = delete;

 private:
  pthread_mutex_t* mutex_;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
