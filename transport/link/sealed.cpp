#include "link/sealed.hpp"

#include <openssl/evp.h>

#include <algorithm>
#include <bitset>
#include <stdexcept>

#include "wire/format.hpp"

namespace multiedge {
namespace {

constexpr std::uint16_t sealed_magic = 0x534D;  // "MS"
constexpr std::size_t seal_bytes = seal_head_bytes + seal_tag_bytes;

/// In the clear, and authenticated. Its last twelve bytes are the nonce: a key belongs to one
/// source and rail, and `count` to one destination, so no two frames have both in common.
struct Head {
  std::uint16_t magic = sealed_magic;
  std::uint16_t length = 0;  ///< of the ciphertext
  std::uint16_t source = 0;
  std::uint16_t destination = 0;
  std::uint64_t count = 0;
};
static_assert(sizeof(Head) == seal_head_bytes);

unsigned char* raw(const std::byte* bytes) {
  return reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes));
}

/// One key, in one direction. Only the constructor allocates.
class Cipher {
 public:
  Cipher(const Key& key, bool encrypts) {
    if (!context_ || EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.data(),
                                       nullptr, encrypts ? 1 : 0) != 1) {
      throw std::runtime_error("--secure needs AES-256-GCM, which this OpenSSL does not offer");
    }
  }

  bool encrypt(const Head& head, std::span<const ConstBytes> parts, std::byte* to) {
    bool good = begin(head);
    for (const ConstBytes part : parts) {
      good = good && (part.empty() || update(to, part));
      to += part.size();
    }
    return good && finish(to) && pass_tag(EVP_CTRL_AEAD_GET_TAG, to);
  }

  /// In place. The tag follows `text`.
  bool decrypt(const Head& head, ConstBytes text) {
    const std::byte* end = text.data() + text.size();
    return begin(head) && update(text.data(), text) && pass_tag(EVP_CTRL_AEAD_SET_TAG, end) &&
           finish(end);
  }

 private:
  bool begin(const Head& head) {
    const ConstBytes bytes = wire::bytes_of(head);
    const unsigned char* nonce = raw(&bytes[offsetof(Head, source)]);
    return EVP_CipherInit_ex(context_.get(), nullptr, nullptr, nullptr, nonce, -1) == 1 &&
           update(nullptr, bytes);
  }
  bool update(const std::byte* to, ConstBytes from) {
    int written = 0;
    return EVP_CipherUpdate(context_.get(), raw(to), &written, raw(from.data()),
                            static_cast<int>(from.size())) == 1;
  }
  bool finish(const std::byte* end) {
    int written = 0;
    return EVP_CipherFinal_ex(context_.get(), raw(end), &written) == 1;
  }
  bool pass_tag(int direction, const std::byte* tag) {
    return EVP_CIPHER_CTX_ctrl(context_.get(), direction, seal_tag_bytes, raw(tag)) == 1;
  }

  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(),
                                                                           EVP_CIPHER_CTX_free};
};

/// Lets each count pass once. One that is too late to tell is refused, and its frame sent again.
class ReplayWindow {
 public:
  bool is_fresh(std::uint64_t count) const {
    return count >= next_ || (next_ - count <= size && !seen_[count % size]);
  }
  void mark(std::uint64_t count) {
    if (count >= next_ + size) {
      seen_.reset();
      next_ = count;
    }
    for (; next_ <= count; ++next_) seen_[next_ % size] = false;
    seen_[count % size] = true;
  }

 private:
  static constexpr std::size_t size = 1024;
  std::uint64_t next_ = 0;
  std::bitset<size> seen_;
};

class SealedLink final : public Link {
 public:
  SealedLink(std::unique_ptr<Link> inner, const Key& key, NodeId self, std::size_t rail)
      : inner_(std::move(inner)),
        key_(key),
        self_(static_cast<std::uint16_t>(index(self))),
        rail_(rail),
        sealer_(derive(key, Purpose::cipher, self_, rail), true),
        slots_(batch_frames * wire::max_frame_bytes),
        opened_(most_received_frames) {
    facts_ = inner_->facts();
    facts_.frame_bytes -= std::min(facts_.frame_bytes, seal_bytes);
    facts_.overhead_bytes += seal_bytes;
  }

  void connect(std::span<const LinkAddress> nodes) override {
    inner_->connect(nodes);
    // A count must never start again under its key, so what is there stays.
    counts_.resize(std::max(counts_.size(), nodes.size()));
    while (sources_.size() < nodes.size()) {
      sources_.push_back({Cipher(derive(key_, Purpose::cipher, sources_.size(), rail_), false)});
    }
  }

  /// A frame that is offered again, or sent again, is sealed anew under a new count.
  Sent send(std::span<const Frame> frames) override {
    std::size_t count = 0;
    while (count < std::min(frames.size(), burst_) && seal(frames[count], count)) ++count;
    if (count == 0) return {0, Obstacle::refused};
    const Sent sent = inner_->send(std::span(sealed_).first(count));
    // A full link would otherwise have a whole batch encrypted for each frame that it takes.
    burst_ = sent.frames < count ? sent.frames + 1 : std::min(2 * burst_, batch_frames);
    return sent;
  }

  Received receive() override {
    if (!waiting_.empty()) return {waiting_, false};
    Received batch = inner_->receive();
    std::ranges::transform(batch.frames, opened_.begin(),
                           [&](ConstBytes frame) { return open(frame); });
    batch.frames = waiting_ = std::span(opened_).first(batch.frames.size());
    return batch;
  }

  void release(std::size_t frames) override {
    waiting_ = waiting_.subspan(frames);
    inner_->release(frames);
  }
  bool has_frames() override { return inner_->has_frames(); }
  bool check() override { return inner_->check(); }
  std::uint64_t kernel_drops() override { return inner_->kernel_drops(); }

 private:
  struct Source {
    Cipher opener;
    ReplayWindow window;
  };

  bool seal(const Frame& frame, std::size_t place) {
    const std::size_t length =
        frame.parts[0].size() + frame.parts[1].size() + frame.parts[2].size();
    if (length > facts_.frame_bytes) return false;
    const Head head{.length = static_cast<std::uint16_t>(length),
                    .source = self_,
                    .destination = static_cast<std::uint16_t>(index(frame.to)),
                    .count = counts_[index(frame.to)]++};
    std::byte* slot = &slots_[place * (facts_.frame_bytes + seal_bytes)];
    sealed_[place] = {frame.to, {ConstBytes(slot, length + seal_bytes)}};
    return sealer_.encrypt(head, frame.parts, wire::put(slot, wire::bytes_of(head)));
  }

  /// Decrypts where the frame lies: every link receives into memory that this process may write.
  ConstBytes open(ConstBytes frame) {
    if (frame.size() < seal_bytes) return {};
    const auto head = wire::load<Head>(frame.data());
    if (head.magic != sealed_magic || head.destination != self_ || head.source >= sources_.size() ||
        head.length > frame.size() - seal_bytes) {
      return {};
    }
    Source& source = sources_[head.source];
    const ConstBytes text = frame.subspan(sizeof head, head.length);
    if (!source.window.is_fresh(head.count) || !source.opener.decrypt(head, text)) return {};
    source.window.mark(head.count);
    return text;
  }

  std::unique_ptr<Link> inner_;
  Key key_;
  std::uint16_t self_;
  std::size_t rail_;

  Cipher sealer_;
  std::vector<std::uint64_t> counts_;
  std::vector<std::byte> slots_;
  std::array<Frame, batch_frames> sealed_{};
  std::size_t burst_ = batch_frames;

  std::vector<Source> sources_;
  std::vector<ConstBytes> opened_;
  std::span<const ConstBytes> waiting_;
};

}  // namespace

std::unique_ptr<Link> seal_link(std::unique_ptr<Link> inner, const Key& key, NodeId self,
                                std::size_t rail) {
  return std::make_unique<SealedLink>(std::move(inner), key, self, rail);
}

}  // namespace multiedge
