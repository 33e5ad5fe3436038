// Which addresses are the program's, and so hold the same on every node.
#pragma once

namespace edgedsm::distribute {

/// Whether the address is in the executable, or in shared memory.
[[gnu::visibility("hidden")]] bool is_everywhere(const volatile void* address);

}  // namespace edgedsm::distribute
