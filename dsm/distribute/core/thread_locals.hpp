// The program's thread-locals, which lie in shared memory so that other nodes can follow a pointer
// to one. The assembler makes the program's code read `edgedsm_thread_pointer` in place of the real
// thread pointer. Libraries keep their own thread-locals where they were.
#pragma once

#include <cstddef>

extern "C" thread_local char* edgedsm_thread_pointer;

namespace edgedsm::distribute {

/// A copy of the executable's thread-local segment.
class ThreadLocals {
 public:
  /// Gives them their initial values. The first call gives them their home.
  void reset(int node);
  /// Makes them the calling thread's.
  void use() const;
  void free();

 private:
  void* block_ = nullptr;
  char* copy_ = nullptr;
};

}  // namespace edgedsm::distribute
