// AES-256-GCM by Intel's IPsec library, for x86-64. With vector AES it is four times as fast as
// OpenSSL 3.0, and it starts a short frame in a fraction of the time.
#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include <stdexcept>

#include "link/cipher.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

/// Up to this size it is quicker to join the parts and encrypt them in one call.
constexpr std::size_t short_text_bytes = 2048;

/// Its table of functions for this processor. Making one takes milliseconds, so a process has one.
IMB_MGR* functions() {
  static IMB_MGR* const manager = [] {
    IMB_MGR* made = alloc_mb_mgr(0);
    IMB_ARCH found = IMB_ARCH_NONE;
    if (made != nullptr) init_mb_mgr_auto(made, &found);
    if (found <= IMB_ARCH_NOAESNI) {
      throw std::runtime_error("--secure needs a processor with AES instructions");
    }
    return made;
  }();
  return manager;
}

const unsigned char* nonce_of(ConstBytes head) {
  return raw(head.last(Cipher::nonce_bytes).data());
}

}  // namespace

struct Cipher::State {
  alignas(64) gcm_key_data key{};
  gcm_context_data context{};
  IMB_MGR* library = functions();
};

Cipher::Cipher(const Key& key) : state_(std::make_unique<State>()) {
  IMB_AES256_GCM_PRE(state_->library, key.data(), &state_->key);
}

Cipher::~Cipher() = default;
Cipher::Cipher(Cipher&&) noexcept = default;

bool Cipher::encrypt(ConstBytes head, std::span<const ConstBytes> parts, std::byte* to) {
  auto& [key, context, library] = *state_;
  std::size_t bytes = 0;
  for (const ConstBytes part : parts) bytes += part.size();
  if (bytes <= short_text_bytes) {
    std::byte* end = to;
    for (const ConstBytes part : parts) end = wire::put(end, part);
    IMB_AES256_GCM_ENC(library, &key, &context, raw(to), raw(to), bytes, nonce_of(head),
                       raw(head.data()), head.size(), raw(end), tag_bytes);
    return true;
  }
  IMB_AES256_GCM_INIT(library, &key, &context, nonce_of(head), raw(head.data()), head.size());
  for (const ConstBytes part : parts) {
    if (part.empty()) continue;
    IMB_AES256_GCM_ENC_UPDATE(library, &key, &context, raw(to), raw(part.data()), part.size());
    to += part.size();
  }
  IMB_AES256_GCM_ENC_FINALIZE(library, &key, &context, raw(to), tag_bytes);
  return true;
}

bool Cipher::decrypt(ConstBytes head, Bytes text) {
  auto& [key, context, library] = *state_;
  std::array<unsigned char, tag_bytes> tag{};
  IMB_AES256_GCM_DEC(library, &key, &context, raw(text.data()), raw(text.data()), text.size(),
                     nonce_of(head), raw(head.data()), head.size(), tag.data(), tag.size());
  // This comparison takes the same time wherever the tags differ.
  return CRYPTO_memcmp(tag.data(), text.data() + text.size(), tag.size()) == 0;
}

}  // namespace multiedge
