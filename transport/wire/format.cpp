#include "wire/format.hpp"

#include <isa-l/crc.h>

#include <algorithm>

namespace multiedge::wire {
namespace {

constexpr std::size_t checked_from = offsetof(Header, token);

struct ReportHead {
  std::uint32_t drained;
  std::array<std::uint32_t, lanes> base;
  std::array<std::uint8_t, lanes> words;
  std::uint8_t links;
  std::uint8_t zero;
};
static_assert(sizeof(ReportHead) == 16);

#if defined(__x86_64__)
[[gnu::target("avx")]] void zero_upper() { __builtin_ia32_vzeroupper(); }

/// `bytes` is a whole number of 4-byte words.
[[gnu::target("sse4.2")]] std::uint32_t extend_by_words(std::uint32_t crc, ConstBytes bytes) {
  std::uint64_t wide = crc;
  std::size_t at = 0;
  for (; at + sizeof wide <= bytes.size(); at += sizeof wide) {
    wide = __builtin_ia32_crc32di(wide, load<std::uint64_t>(&bytes[at]));
  }
  crc = static_cast<std::uint32_t>(wide);
  return at == bytes.size() ? crc : __builtin_ia32_crc32si(crc, load<std::uint32_t>(&bytes[at]));
}
#endif

// ISA-L's AVX-512 code leaves the upper halves of the vector registers in use. On Intel processors
// that slows all SSE code that the thread runs afterwards, Water-Spatial's more than twice.
void clear_upper_halves() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx")) zero_upper();
#endif
}

std::uint32_t extend_by_library(std::uint32_t crc, ConstBytes bytes) {
  if (bytes.empty()) return crc;
  // It reads three distant parts at once, which the processor's own prefetching is slow to follow.
  for (std::size_t at = 0; at < bytes.size(); at += 64) __builtin_prefetch(&bytes[at]);
  // ISA-L only reads the buffer.
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(bytes.data()));
  crc = crc32_iscsi(data, static_cast<int>(bytes.size()), crc);
  clear_upper_halves();
  return crc;
}

std::uint32_t extend_crc(std::uint32_t crc, ConstBytes bytes) {
#if defined(__x86_64__)
  // ISA-L folds 256 bytes at a time, and takes 10 to 25 ns over any fewer. The processor's own
  // instruction does a header in 3.
  if (bytes.size() % sizeof crc == 0 && __builtin_cpu_supports("sse4.2")) {
    const std::size_t folded = bytes.size() / 256 * 256;
    return extend_by_words(extend_by_library(crc, bytes.first(folded)), bytes.subspan(folded));
  }
#endif
  return extend_by_library(crc, bytes);
}

bool has_right_size(const Record& record) {
  switch (record.verb) {
    case Verb::notify:
      return record.bytes == sizeof(Notify);
    case Verb::read:
      return record.bytes == sizeof(Read);
    case Verb::fetch_add:
    case Verb::swap:
    case Verb::compare_swap:
      return record.bytes == sizeof(Atomic);
    case Verb::lock_request:
    case Verb::failure:
    case Verb::lock_forward:
    case Verb::lock_first_grant:
    case Verb::parts_query:
      return record.bytes == 0;
    case Verb::part:
      return record.bytes >= sizeof(PartHead);
    case Verb::parts_report:
      return record.bytes == sizeof(PartsReport);
    case Verb::parts_notify:
      return record.bytes == sizeof(PartsNotify);
    default:
      return true;
  }
}

bool is_well_formed(Kind kind, ConstBytes body) {
  while (body.size() >= sizeof(Record)) {
    const auto record = load<Record>(body.data());
    const bool is_reply = record.verb >= Verb::result && record.verb <= Verb::lock_first_grant;
    const bool belongs =
        kind == Kind::multicast ? record.verb == Verb::part : is_reply == (kind == Kind::reply);
    if (record.verb > Verb::parts_notify || !belongs || !has_right_size(record) ||
        record.bytes > body.size() - sizeof record) {
      return false;
    }
    body = body.subspan(sizeof record + record.bytes);
  }
  return body.empty();
}

}  // namespace

std::size_t Report::encoded_bytes() const {
  return sizeof(ReportHead) + links * sizeof(Link) +
         (lane[0].words + lane[1].words) * sizeof(std::uint64_t);
}

void Report::encode(std::byte* to) const {
  const ReportHead head{
      drained, {lane[0].base, lane[1].base}, {lane[0].words, lane[1].words}, links, 0};
  to = put(to, bytes_of(head));
  to = put(to, std::as_bytes(std::span(link).first(links)));
  for (const Lane& one : lane) to = put(to, std::as_bytes(std::span(one.arrived).first(one.words)));
}

bool Report::decode(ConstBytes body) {
  if (body.size() < sizeof(ReportHead)) return false;
  const auto head = load<ReportHead>(body.data());
  drained = head.drained;
  links = head.links;
  for (std::size_t i = 0; i < lanes; ++i) {
    lane[i].base = head.base[i];
    lane[i].words = head.words[i];
    if (lane[i].words > lane[i].arrived.size()) return false;
  }
  if (links > link.size() || body.size() < encoded_bytes()) return false;
  const std::byte* from = body.data() + sizeof head;
  const auto take = [&](void* to, std::size_t bytes) {
    std::memcpy(to, from, bytes);
    from += bytes;
  };
  take(link.data(), links * sizeof(Link));
  for (Lane& one : lane) take(one.arrived.data(), one.words * sizeof(std::uint64_t));
  return true;
}

std::optional<Header> peek(ConstBytes bytes) {
  if (bytes.size() < sizeof(Header)) return std::nullopt;
  const auto header = load<Header>(bytes.data());
  if (header.magic != magic || header.version != version) return std::nullopt;
  return header;
}

std::optional<Frame> decode(ConstBytes bytes, Checksum checksum) {
  const auto header = peek(bytes);
  if (!header || header->length < sizeof(Header) ||
      header->length > std::min(bytes.size(), max_frame_bytes)) {
    return std::nullopt;
  }
  bytes = bytes.first(header->length);
  if (checksum == Checksum::crc32c &&
      header->checksum != ~extend_crc(~0U, bytes.subspan(checked_from))) {
    return std::nullopt;
  }
  const Frame frame{*header, bytes.subspan(sizeof(Header))};
  if (header->kind > Kind::multicast) return std::nullopt;
  if (header->kind != Kind::report && !is_well_formed(header->kind, frame.body)) {
    return std::nullopt;
  }
  return frame;
}

void seal(Header& header, ConstBytes body, ConstBytes tail, Checksum checksum) {
  header.length = static_cast<std::uint16_t>(sizeof header + body.size() + tail.size());
  if (checksum == Checksum::none) return;
  const std::uint32_t crc = extend_crc(~0U, bytes_of(header).subspan(checked_from));
  header.checksum = ~extend_crc(extend_crc(crc, body), tail);
}

ConstBytes padding(std::size_t bytes) {
  static constexpr std::array<std::byte, max_frame_bytes> zeros{};
  return std::span(zeros).first(bytes);
}

std::optional<std::uint64_t> scatter_reach(ConstBytes payload) {
  std::uint64_t reach = 0;
  while (payload.size() >= sizeof(Piece)) {
    const auto piece = load<Piece>(payload.data());
    if (piece.bytes > payload.size() - sizeof piece) return std::nullopt;
    reach = std::max(reach, std::uint64_t{piece.offset} + piece.bytes);
    payload = payload.subspan(sizeof piece + piece.bytes);
  }
  return payload.empty() ? std::optional(reach) : std::nullopt;
}

std::optional<std::uint64_t> masked_reach(ConstBytes payload) {
  std::uint64_t reach = 0;
  for (std::uint64_t block = 0; payload.size() >= sizeof(std::uint64_t); ++block) {
    const auto mask = load<std::uint64_t>(payload.data());
    payload = payload.subspan(sizeof mask);
    if (mask == 0) continue;
    if (payload.size() < mask_block_bytes) return std::nullopt;
    payload = payload.subspan(mask_block_bytes);
    reach = block * mask_block_bytes + std::bit_width(mask);
  }
  return payload.empty() ? std::optional(reach) : std::nullopt;
}

}  // namespace multiedge::wire
