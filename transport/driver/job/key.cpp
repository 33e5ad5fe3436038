#include "driver/job/key.hpp"

#include <openssl/evp.h>
#include <sys/random.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <system_error>

namespace multiedge {
namespace {

constexpr std::size_t key_bytes = sizeof(Key);

Key random_key() {
  Key key;
  if (::getentropy(key.data(), key.size()) == 0) return key;
  throw std::system_error(errno, std::generic_category(), "cannot get random bytes");
}

std::string text_of(const Key& key) { return {key.begin(), key.end()}; }

Key key_at(std::string_view text, std::size_t position) {
  if (text.size() < (position + 1) * key_bytes) {
    throw std::runtime_error("the nodes are at different steps of the job");
  }
  Key key;
  std::memcpy(key.data(), &text[position * key_bytes], key_bytes);
  return key;
}

void require(bool success) {
  if (!success) throw std::runtime_error("OpenSSL cannot agree on a key by X25519");
}

class KeyPair {
 public:
  Key public_half() const {
    Key key;
    std::size_t bytes = key.size();
    require(pair_ && EVP_PKEY_get_raw_public_key(pair_.get(), key.data(), &bytes) == 1);
    return key;
  }

  /// Wraps `key` for `node`, or unwraps it, given the other side's public half.
  Key mask(Key key, const Key& theirs, std::size_t node) const {
    const Handle peer(
        EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, theirs.data(), key_bytes),
        EVP_PKEY_free);
    const std::unique_ptr<EVP_PKEY_CTX, decltype(&EVP_PKEY_CTX_free)> context(
        EVP_PKEY_CTX_new(pair_.get(), nullptr), EVP_PKEY_CTX_free);
    Key secret;
    std::size_t bytes = secret.size();
    require(peer && context && EVP_PKEY_derive_init(context.get()) == 1 &&
            EVP_PKEY_derive_set_peer(context.get(), peer.get()) == 1 &&
            EVP_PKEY_derive(context.get(), secret.data(), &bytes) == 1);
    const Key pad = derive(secret, Purpose::wrapping, node);
    for (std::size_t at = 0; at < key_bytes; ++at) key[at] ^= pad[at];
    return key;
  }

 private:
  using Handle = std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)>;
  Handle pair_{
      EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, random_key().data(), key_bytes),
      EVP_PKEY_free};
};

}  // namespace

Key Job::share_key() {
  return key_at(exchange(index(self()) == 0 ? text_of(random_key()) : "").front(), 0);
}

Key share_key_in_public(Job& job) {
  const KeyPair own;
  const std::vector<std::string> halves = job.exchange(text_of(own.public_half()));
  const std::size_t self = index(job.self());
  std::string wrapped;
  if (self == 0) {
    const Key key = random_key();
    for (std::size_t node = 0; node < halves.size(); ++node) {
      wrapped += text_of(own.mask(key, key_at(halves[node], 0), node));
    }
  }
  return own.mask(key_at(job.exchange(wrapped).front(), self), key_at(halves.front(), 0), self);
}

}  // namespace multiedge
