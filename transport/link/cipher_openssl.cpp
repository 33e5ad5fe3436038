// AES-256-GCM by OpenSSL, which runs on any processor.
#include <openssl/evp.h>

#include <stdexcept>

#include "link/cipher.hpp"

namespace multiedge {

struct Cipher::State {
  bool begin(ConstBytes head, bool encrypts) const {
    return EVP_CipherInit_ex(context.get(), nullptr, nullptr, nullptr,
                             raw(head.last(nonce_bytes).data()), encrypts ? 1 : 0) == 1 &&
           update(nullptr, head);
  }
  bool update(std::byte* to, ConstBytes from) const {
    int written = 0;
    return EVP_CipherUpdate(context.get(), raw(to), &written, raw(from.data()),
                            static_cast<int>(from.size())) == 1;
  }
  bool finish(std::byte* end) const {
    int written = 0;
    return EVP_CipherFinal_ex(context.get(), raw(end), &written) == 1;
  }
  bool pass_tag(int direction, std::byte* tag) const {
    return EVP_CIPHER_CTX_ctrl(context.get(), direction, tag_bytes, tag) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context{EVP_CIPHER_CTX_new(),
                                                                          EVP_CIPHER_CTX_free};
};

Cipher::Cipher(const Key& key) : state_(std::make_unique<State>()) {
  EVP_CIPHER_CTX* context = state_->context.get();
  if (context == nullptr ||
      EVP_EncryptInit_ex(context, EVP_aes_256_gcm(), nullptr, key.data(), nullptr) != 1) {
    throw std::runtime_error("--secure needs AES-256-GCM, which this OpenSSL does not offer");
  }
}

Cipher::~Cipher() = default;
Cipher::Cipher(Cipher&&) noexcept = default;

bool Cipher::encrypt(ConstBytes head, std::span<const ConstBytes> parts, std::byte* to) {
  bool good = state_->begin(head, true);
  for (const ConstBytes part : parts) {
    good = good && (part.empty() || state_->update(to, part));
    to += part.size();
  }
  return good && state_->finish(to) && state_->pass_tag(EVP_CTRL_AEAD_GET_TAG, to);
}

bool Cipher::decrypt(ConstBytes head, Bytes text) {
  std::byte* end = text.data() + text.size();
  return state_->begin(head, false) && state_->update(text.data(), text) &&
         state_->pass_tag(EVP_CTRL_AEAD_SET_TAG, end) && state_->finish(end);
}

}  // namespace multiedge
