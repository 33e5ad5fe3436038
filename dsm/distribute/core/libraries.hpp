// The executable, and the shared libraries that are part of the program.
//
// Their variables are shared, and their constructors run once. The libraries that the runtime
// itself calls cannot be among them, since it must not fault: those are the C and C++ libraries and
// a few more, and each node has its own copy of their variables.
#pragma once

#include <array>
#include <atomic>

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

struct Library {
  LoadedObject object;
  Bytes image;
  /// Its place in `Libraries`, which is the same on every node. The executable's is zero.
  std::size_t number;
  /// It was built without `--distribute`.
  bool prebuilt;
  /// Its code finds its thread-locals from the real thread pointer, so they cannot be moved.
  bool has_fixed_thread_locals;
};

/// Libraries are only ever added, by one thread at a time, so reading takes no lock.
class Libraries {
 public:
  static constexpr std::size_t most = 512;

  std::span<const Library> all() const {
    // Pairs with the store in `add`.
    return {list_.data(), count_.load(std::memory_order_acquire)};
  }
  /// Null if the address is in none of them.
  const Library* at(const volatile void* address) const;
  /// By the number that this node's loader has given to its thread-locals.
  const Library* of_module(std::size_t module) const {
    return module < by_module_.size() ? by_module_[module].load() : nullptr;
  }
  const Library& add(const LoadedObject& object);

 private:
  std::atomic<std::size_t> count_{0};
  std::array<Library, most> list_{};
  std::array<std::atomic<const Library*>, 2 * most> by_module_{};
};

inline constinit Libraries libraries;

// The folder libraries/ defines these.

/// How much of the memory file their variables need, with those of libraries that are yet to come.
std::size_t room_for_libraries(std::size_t block_bytes);
/// On every node, once the address space exists: makes the libraries' variables shared.
void share_libraries();
/// On node 0, on `main`'s shared stack, before the program's own constructors.
void construct_libraries(int argc, char** argv, char** environment);
/// Whether the instruction may be an atomic load or store that our assembler has not seen. Safe in
/// a signal handler, as is the next.
bool may_be_unseen_atomic(std::uintptr_t instruction);
/// Where to go on, if the illegal instruction is one that stands for a patched one, or else zero.
std::uintptr_t detour_at(std::uintptr_t instruction);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
