// Finds the file that a call of `dlopen` means, so that all nodes load the same one.
#pragma once

#include <string>

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// For node 0, whose working folder is the program's. `caller` is an address in the object that
/// asks, whose run path counts. A name that the loader would find for any caller stays as it is.
std::string path_for_dlopen(std::string name, const void* caller);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
