// Stand-ins for the buffers that a signature describes.
#pragma once

#include <cerrno>
#include <cstring>
#include <optional>

#include "linux/libc/signature.hpp"

namespace edgedsm {

/// Starts with the original's bytes, and gives back at its end what has changed. So the original
/// may be read-only if the call only reads. A `Room` has as many bytes as it is made with.
template <class Room>
class BufferCopy {
 public:
  BufferCopy(void* original, std::size_t bytes) : original_(original), bytes_(bytes) {
    const int error = errno;
    std::memcpy(room_.emplace(bytes).data(), original, bytes);
    errno = error;
  }
  ~BufferCopy() {
    const int error = errno;
    if (std::memcmp(original_, data(), bytes_) != 0) std::memcpy(original_, data(), bytes_);
    room_.reset();
    errno = error;
  }
  BufferCopy(const BufferCopy&) = delete;
  BufferCopy& operator=(const BufferCopy&) = delete;

  void* data() const { return room_->data(); }  // NOLINT(bugprone-unchecked-optional-access)

 private:
  void* original_;
  std::size_t bytes_;
  std::optional<Room> room_;
};

/// Gives `call` the arguments, with a copy in place of each buffer or text that `needs_copy`.
template <class Room>
Register with_copies(const Signature& signature, const Registers& given, auto needs_copy,
                     auto call) {
  std::array<std::optional<BufferCopy<Room>>, 6> copies;
  Registers passed = given;
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Parameter& parameter = signature.parameters[at];
    void* const original = pointer_in<void>(given[at]);
    if (!parameter.can_be_copied() || original == nullptr || !needs_copy(parameter, original))
      continue;
    if (const std::size_t bytes = signature.bytes_at(at, given); bytes != 0)
      passed[at] = reinterpret_cast<Register>(copies[at].emplace(original, bytes).data());
  }
  const Register result = call(passed);
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (copies[at] && result == passed[at]) return given[at];
  }
  return result;
}

/// Makes the call and finishes its result, with a private copy of each buffer or text that is
/// shared, unless it is `safe_if_shared`. The caller must be on a private stack.
Register call_on_private_copies(void* function, const Signature& signature, const Registers& given);

}  // namespace edgedsm
