// AES-256-GCM, by the fastest library that this build and this processor allow.
#pragma once

#include <memory>

#include "link/secrets.hpp"
#include "multiedge/types.hpp"

namespace multiedge {

/// One key. One thread at a time may use it, and none of its calls allocates.
class Cipher {
 public:
  static constexpr std::size_t nonce_bytes = 12;
  static constexpr std::size_t tag_bytes = 16;

  virtual ~Cipher() = default;
  /// Writes the ciphertext of `parts` to `to`, and then a tag that also covers `head`. The nonce is
  /// the end of `head`.
  [[nodiscard]] virtual bool encrypt(ConstBytes head, std::span<const ConstBytes> parts,
                                     std::byte* to) = 0;
  /// In place. The tag follows `text`. If it is wrong, the bytes left in `text` must not be used.
  [[nodiscard]] virtual bool decrypt(ConstBytes head, Bytes text) = 0;
};

/// Null if the build has no intel-ipsec-mb, or the processor has no AES instructions.
std::unique_ptr<Cipher> make_ipsec_mb_cipher(const Key& key);
/// Throws if OpenSSL does not offer the cipher.
std::unique_ptr<Cipher> make_openssl_cipher(const Key& key);
inline std::unique_ptr<Cipher> make_cipher(const Key& key) {
  std::unique_ptr<Cipher> fastest = make_ipsec_mb_cipher(key);
  return fastest ? std::move(fastest) : make_openssl_cipher(key);
}

/// As C libraries take bytes, even those that they only read.
inline unsigned char* raw(const std::byte* bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes));
}

}  // namespace multiedge
