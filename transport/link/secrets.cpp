#include "link/secrets.hpp"

#include <openssl/sha.h>

namespace multiedge {

Key derive(const Key& key, Purpose purpose, std::size_t first, std::size_t second) {
  // Every input has one length, so no hash can be extended into another.
  const std::array<std::uint64_t, 3> label{static_cast<std::uint64_t>(purpose), first, second};
  SHA256_CTX hash;
  Key secret;
  SHA256_Init(&hash);
  SHA256_Update(&hash, key.data(), key.size());
  SHA256_Update(&hash, label.data(), sizeof label);
  SHA256_Final(secret.data(), &hash);
  return secret;
}

}  // namespace multiedge
