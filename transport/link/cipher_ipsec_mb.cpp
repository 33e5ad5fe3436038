// AES-256-GCM by Intel's IPsec library, for x86-64. With vector AES it is four times as fast as
// OpenSSL 3.0, and it starts a short frame in a fraction of the time.
#include "link/cipher.hpp"

#ifndef MULTIEDGE_HAS_IPSEC_MB

std::unique_ptr<multiedge::Cipher> multiedge::make_ipsec_mb_cipher(const Key& /*key*/) {
  return nullptr;
}

#else

#include <intel-ipsec-mb.h>
#include <openssl/crypto.h>

#include "wire/format.hpp"

namespace multiedge {
namespace {

/// Up to this size it is quicker to join the parts and encrypt them in one call.
constexpr std::size_t short_text_bytes = 2048;

/// Its table of functions for this processor, or null. Making one takes milliseconds, so a process
/// has one.
IMB_MGR* ipsec_functions() {
  static IMB_MGR* const manager = [] {
    IMB_MGR* made = alloc_mb_mgr(0);
    IMB_ARCH found = IMB_ARCH_NONE;
    if (made != nullptr) init_mb_mgr_auto(made, &found);
    if (found > IMB_ARCH_NOAESNI) return made;
    free_mb_mgr(made);
    return static_cast<IMB_MGR*>(nullptr);
  }();
  return manager;
}

class IpsecCipher final : public Cipher {
 public:
  IpsecCipher(IMB_MGR* library, const Key& key) : library_(library) {
    IMB_AES256_GCM_PRE(library_, key.data(), &key_);
  }

  bool encrypt(ConstBytes head, std::span<const ConstBytes> parts, std::byte* to) override {
    std::size_t bytes = 0;
    for (const ConstBytes part : parts) bytes += part.size();
    if (bytes <= short_text_bytes) {
      std::byte* end = to;
      for (const ConstBytes part : parts) end = wire::put(end, part);
      IMB_AES256_GCM_ENC(library_, &key_, &context_, raw(to), raw(to), bytes, nonce_of(head),
                         raw(head.data()), head.size(), raw(end), tag_bytes);
      return true;
    }
    IMB_AES256_GCM_INIT(library_, &key_, &context_, nonce_of(head), raw(head.data()), head.size());
    for (const ConstBytes part : parts) {
      if (part.empty()) continue;
      IMB_AES256_GCM_ENC_UPDATE(library_, &key_, &context_, raw(to), raw(part.data()), part.size());
      to += part.size();
    }
    IMB_AES256_GCM_ENC_FINALIZE(library_, &key_, &context_, raw(to), tag_bytes);
    return true;
  }

  bool decrypt(ConstBytes head, Bytes text) override {
    std::array<unsigned char, tag_bytes> tag{};
    IMB_AES256_GCM_DEC(library_, &key_, &context_, raw(text.data()), raw(text.data()), text.size(),
                       nonce_of(head), raw(head.data()), head.size(), tag.data(), tag.size());
    // This comparison takes the same time wherever the tags differ.
    return CRYPTO_memcmp(tag.data(), text.data() + text.size(), tag.size()) == 0;
  }

 private:
  static const unsigned char* nonce_of(ConstBytes head) {
    return raw(head.last(nonce_bytes).data());
  }

  alignas(64) gcm_key_data key_{};
  gcm_context_data context_{};
  IMB_MGR* library_;
};

}  // namespace

std::unique_ptr<Cipher> make_ipsec_mb_cipher(const Key& key) {
  IMB_MGR* library = ipsec_functions();
  return library != nullptr ? std::make_unique<IpsecCipher>(library, key) : nullptr;
}

}  // namespace multiedge

#endif
