#include "io/copies.hpp"

#include <malloc.h>

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "core/core.hpp"

namespace edgedsm::distribute {

void* shared_block(void* block) {
  if (block == nullptr || is_shared(block)) return block;
  const std::size_t bytes = malloc_usable_size(block);
  void* const copy = std::memcpy(edsm_malloc(bytes), block, bytes);
  std::free(block);
  return copy;
}

void* lasting_bytes(const void* data, std::size_t bytes) {
  return on_private_stack([=] {
    static auto& copies = *new std::map<std::string, void*, std::less<>>;
    static std::mutex mutex;
    std::string key(static_cast<const char*>(data), bytes);
    {
      const std::scoped_lock lock(mutex);
      if (const auto known = copies.find(key); known != copies.end()) return known->second;
    }
    void* const copy = std::memcpy(edsm_malloc(bytes), key.data(), bytes);
    const std::scoped_lock lock(mutex);
    return copies.emplace(std::move(key), copy).first->second;
  });
}

char* lasting_copy(const char* text) {
  if (text == nullptr || is_shared(text)) return const_cast<char*>(text);
  return static_cast<char*>(lasting_bytes(text, std::strlen(text) + 1));
}

void* ReusedBlock::with_room(std::size_t bytes) {
  if (bytes > bytes_) {
    edsm_free(data_);
    bytes_ = std::max<std::size_t>(bytes, 128);
    data_ = edsm_malloc(bytes_);
  }
  return data_;
}

}  // namespace edgedsm::distribute
