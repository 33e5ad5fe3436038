// AES-256-GCM by OpenSSL, which runs on any processor.
#include <openssl/evp.h>

#include <stdexcept>

#include "link/cipher.hpp"

namespace multiedge {

namespace {

class OpenSslCipher final : public Cipher {
 public:
  explicit OpenSslCipher(const Key& key) {
    if (!context_ ||
        EVP_EncryptInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.data(), nullptr) != 1) {
      throw std::runtime_error("--secure needs AES-256-GCM, which this OpenSSL does not offer");
    }
  }

  bool encrypt(ConstBytes head, std::span<const ConstBytes> parts, std::byte* to) override {
    bool good = begin(head, true);
    for (const ConstBytes part : parts) {
      good = good && (part.empty() || update(to, part));
      to += part.size();
    }
    return good && finish(to) && pass_tag(EVP_CTRL_AEAD_GET_TAG, to);
  }

  bool decrypt(ConstBytes head, Bytes text) override {
    std::byte* end = text.data() + text.size();
    return begin(head, false) && update(text.data(), text) &&
           pass_tag(EVP_CTRL_AEAD_SET_TAG, end) && finish(end);
  }

 private:
  bool begin(ConstBytes head, bool encrypts) {
    return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr,
                             raw(head.last(nonce_bytes).data()), encrypts ? 1 : 0) == 1 &&
           update(nullptr, head);
  }
  bool update(std::byte* to, ConstBytes from) {
    int written = 0;
    return EVP_CipherUpdate(context_.get(), raw(to), &written, raw(from.data()),
                            static_cast<int>(from.size())) == 1;
  }
  bool finish(std::byte* end) {
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), raw(end), &written) == 1;
  }
  bool pass_tag(int direction, std::byte* tag) {
    return EVP_CIPHER_CTX_ctrl(context_.get(), direction, tag_bytes, tag) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
};

}  // namespace

std::unique_ptr<Cipher> make_openssl_cipher(const Key& key) {
  return std::make_unique<OpenSslCipher>(key);
}

}  // namespace multiedge
