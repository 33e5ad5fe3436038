// The program's thread-locals, which lie in shared memory so that other nodes can follow a pointer
// to one. The assembler makes the program's code read `edgedsm_thread_pointer` in place of the real
// thread pointer. Libraries keep their own thread-locals where they were.
#pragma once

#include <cstddef>

extern "C" thread_local char* edgedsm_thread_pointer;

namespace edgedsm::distribute {

/// A copy of the executable's thread-local segment, homed on this node.
class ThreadLocals {
 public:
  /// Makes them the calling thread's, with their initial values unless they have been used before.
  void use();
  /// The next `use` starts afresh.
  void forget() { initialised_ = false; }
  void free();

 private:
  void* block_ = nullptr;
  bool initialised_ = false;
};

}  // namespace edgedsm::distribute
