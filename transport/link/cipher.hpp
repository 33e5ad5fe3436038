// AES-256-GCM, by the fastest library that the build has found.
#pragma once

#include <memory>

#include "link/secrets.hpp"

namespace multiedge {

/// One key. One thread at a time may use it, and only the constructor allocates.
class Cipher {
 public:
  static constexpr std::size_t nonce_bytes = 12;
  static constexpr std::size_t tag_bytes = 16;

  /// Throws if the library or the processor lacks the cipher.
  explicit Cipher(const Key& key);
  ~Cipher();
  Cipher(Cipher&&) noexcept;

  /// Writes the ciphertext of `parts` to `to`, and then a tag that also covers `head`. The nonce is
  /// the end of `head`.
  [[nodiscard]] bool encrypt(ConstBytes head, std::span<const ConstBytes> parts, std::byte* to);
  /// In place. The tag follows `text`. If it is wrong, the bytes left in `text` must not be used.
  [[nodiscard]] bool decrypt(ConstBytes head, Bytes text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// As C libraries take bytes, even those that they only read.
inline unsigned char* raw(const std::byte* bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes));
}

}  // namespace multiedge
