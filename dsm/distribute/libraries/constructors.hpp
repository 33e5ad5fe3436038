// A library's constructors and destructors.
//
// The loader would run them on every node, and before the DSM exists, so what they allocate would
// be private. We hide them from it, and run them once, as part of the program.
#pragma once

#include <span>

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

class Constructors {
 public:
  /// Takes them out of a dynamic section that is still writable, or has been made so.
  explicit Constructors(const DynamicSection& dynamic);

  void run(int argc, char** argv, char** environment) const;
  void run_destructors() const;

 private:
  using Constructor = void (*)(int, char**, char**);
  using Destructor = void (*)();

  Constructor first_;
  std::span<const Constructor> constructors_;
  std::span<const Destructor> destructors_;
  Destructor last_;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
