#include "linux/libc/bounce.hpp"

#include <sys/mman.h>

#include "linux/memory/address_space.hpp"
#include "linux/process.hpp"

namespace edgedsm::bounce {

bool is_shared(const volatile void* address) {
  return process.memory != nullptr && process.memory->page_of(address).has_value();
}

Buffer::Buffer(std::size_t bytes) : bytes_(bytes) {
  data_ = small_.data();
  if (bytes <= small_.size()) return;
  void* const mapped = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) {
    fail_with("no room for a private copy of {} shared bytes, which a system call needs", bytes);
  }
  data_ = static_cast<char*>(mapped);
}

Buffer::~Buffer() {
  if (data_ != small_.data()) munmap(data_, bytes_);
}

}  // namespace edgedsm::bounce
