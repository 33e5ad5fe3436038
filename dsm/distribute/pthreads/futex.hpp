#pragma once

#include <cstdint>
#include <ctime>

namespace edgedsm::distribute {

/// The system call `futex`, for a word in shared memory.
long shared_futex(const void* word, int operation, std::uint32_t value, const timespec* time);

}  // namespace edgedsm::distribute
