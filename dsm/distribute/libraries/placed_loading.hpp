// `dlopen` on one node, so that it gives the same addresses on all and runs no constructor.
#pragma once

#include <string>
#include <vector>

#include "libraries/constructors.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

struct Loading {
  struct Fresh {
    const link_map* object;
    Constructors constructors;
  };

  /// Null if it failed, and `error` then has the loader's message.
  void* handle = nullptr;
  std::string error;
  /// The objects that were not loaded before.
  std::vector<Fresh> fresh;
};

/// For a private stack, and one thread at a time. The addresses depend only on the files that this
/// has loaded.
Loading load_in_place(const char* path, int flags);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
