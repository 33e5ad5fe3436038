// A program thread's thread-locals. They lie in shared memory, so that other nodes can follow a
// pointer to one, and so that they belong to the thread and not to the worker that runs it.
//
// The assembler makes the executable's code read `edgedsm_thread_pointer` in place of the real
// thread pointer. Libraries call `__tls_get_addr`, for which we stand in. Those few that use the
// real thread pointer have their values copied in when a worker takes up a thread, and out when it
// leaves it.
#pragma once

#include <cstddef>

extern "C" thread_local char* edgedsm_thread_pointer;

namespace edgedsm::distribute {

struct Library;

class ThreadLocals {
 public:
  /// Gives them their initial values. The first call gives them their home.
  void reset(int node);
  /// Makes them the calling thread's, until it uses others or calls `leave`.
  void use();
  static void leave();
  void free();

  /// Null unless the caller runs a thread of the program's.
  static ThreadLocals* current();
  /// A library's part is made when it is first used.
  char* part_of(const Library& library);

  /// The thread's values for `pthread_getspecific`, in a block of the heap. Null until it has any.
  void* key_values = nullptr;

 private:
  struct Part {
    void* block;
    char* values;
  };

  Part make_part(const Library& library) const;

  int node_ = 0;
  Part executable_{};
  /// By the libraries' numbers. Null until one of them has a part.
  Part* parts_ = nullptr;
};

/// On AArch64, a prebuilt library finds each thread-local through a descriptor, which names a
/// function of the loader's. This puts ours there. The library's tables must be writable.
void redirect_descriptors(const Library& library);

}  // namespace edgedsm::distribute
