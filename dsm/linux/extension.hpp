// What the library behind `--distribute` adds to the runtime.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace edgedsm {

struct Runtime;

class Extension {
 public:
  virtual ~Extension() = default;

  /// Runs the program's code on the calling thread's shared stack, of at least `stack_bytes`, with
  /// fresh thread-locals.
  virtual void run_program(void (*body)(void*), void* argument, std::size_t stack_bytes) = 0;
  /// Runs the constructors of the program's libraries, from within that.
  virtual void construct_libraries(int argc, char** argv) = 0;
  /// Whether the instruction may be an atomic load or store in prebuilt code. Safe in a signal
  /// handler.
  virtual bool may_be_unseen_atomic(std::uintptr_t instruction) const = 0;
  /// Where to go on, if an illegal instruction is one that we have put in a library, or else zero.
  /// Safe in a signal handler.
  virtual std::uintptr_t detour_at(std::uintptr_t instruction) const = 0;
  /// A copy in shared memory of a list such as `argv`.
  virtual char** share(char** strings) = 0;
  /// Called from an ordinary thread after `Supervisor::need_threads`.
  virtual void create_threads() = 0;
  /// Before node 0 first protects its memory.
  virtual void before_sharing() = 0;
  /// The size of the calling thread's stack if `address` lies just beyond it, or else zero. Safe in
  /// a signal handler.
  virtual std::size_t overflowed_stack(const void* address) const = 0;
  /// The calling thread of the program has changed its signal mask.
  virtual void mask_changed() = 0;
  /// For the relay: ends the call on node 0 that its handler's thread waits for, if there is one.
  virtual void interrupt_call() = 0;
  /// Before the handler of a signal that has come from another node.
  virtual void acquire_for_handler() = 0;
  /// A JSON object with fields for the node's statistics.
  virtual std::string report() const = 0;
};

}  // namespace edgedsm

// These are defined only in a program that has the library.
/// The room that the memory file needs for the statics of the program's libraries.
extern "C" [[gnu::weak]] std::size_t edgedsm_library_bytes(std::size_t block_bytes);
/// Called before the endpoint connects.
extern "C" [[gnu::weak]] edgedsm::Extension* edgedsm_extension(edgedsm::Runtime& runtime);
