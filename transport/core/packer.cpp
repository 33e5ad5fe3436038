#include "core/packer.hpp"

#include <algorithm>

namespace multiedge {
namespace {

using wire::Verb;

constexpr std::size_t word_bytes = sizeof(std::uint64_t);
/// Less room than this in the open frame is not worth cutting a payload for.
constexpr std::size_t least_part_bytes = 256;
/// A write of so many frames loses little if it shares none of them with other operations.
constexpr std::size_t least_even_frames = 8;

/// How many of the `bytes` at `offset` go into `room`. A cut never splits an aligned word.
std::size_t cut(std::uint64_t offset, std::size_t bytes, std::size_t room) {
  return bytes <= room ? bytes : room - (offset + room) % word_bytes;
}

std::size_t encoded_bytes(std::uint64_t mask) {
  return sizeof mask + (mask != 0 ? wire::mask_block_bytes : 0);
}

void load_words(std::byte* to, ConstBytes memory) {
  const auto* words = reinterpret_cast<const std::uint64_t*>(memory.data());
  const std::size_t count = memory.size() / word_bytes;
  for (std::size_t i = 0; i < count; ++i) {
    // Acquire: pairs with the release store of an 8-byte write, or the owner's own.
    to = wire::put(to, wire::bytes_of(__atomic_load_n(words + i, __ATOMIC_ACQUIRE)));
  }
  wire::put(to, memory.subspan(count * word_bytes));
}

}  // namespace

wire::Record Packer::record(Verb verb, RemoteAddress at) {
  ++records_;
  return {verb, static_cast<std::uint8_t>(at.region), 0, static_cast<std::uint32_t>(operation_),
          at.offset};
}

void Packer::write(RemoteAddress target, ConstBytes source) {
  std::size_t done = 0;
  do {
    done += write_part(target + done, source.subspan(done));
  } while (done < source.size());
  payload_bytes_ = source.size();
  notify_if_asked(target, {source.size(), source.size()});
}

// Frames of one size make whole runs, and nothing is copied while other threads wait for the
// connection.
void Packer::write_evenly(RemoteAddress target, ConstBytes source) {
  const std::size_t words = (source.size() + word_bytes - 1) / word_bytes;
  const std::size_t frame_words = queue_.max_payload() / word_bytes;
  const std::size_t frames = (words + frame_words - 1) / frame_words;
  queue_.append_borrowed(record(Verb::write, target), source,
                         (words + frames - 1) / frames * word_bytes);
  records_ += frames - 1;
}

std::size_t Packer::write_part(RemoteAddress target, ConstBytes rest) {
  if (tuning_.has_many_receivers && rest.size() >= least_even_frames * queue_.max_payload() &&
      target.offset % word_bytes == 0 && !has(flags_, Flags::copy) && !tuning_.cut_at_pages) {
    write_evenly(target, rest);
    return rest.size();
  }
  std::size_t room = queue_.room(std::min(rest.size(), least_part_bytes));
  bool fills_frame = room == queue_.max_payload() && rest.size() >= room;
  if (tuning_.cut_at_pages && rest.size() >= page_bytes) {
    const std::size_t ragged = -target.offset % page_bytes;
    fills_frame = ragged == 0;
    room = fills_frame ? std::min(rest.size(), queue_.max_payload()) / page_bytes * page_bytes
                       : ragged;
    if (fills_frame) queue_.seal();
  }
  const ConstBytes part = rest.first(cut(target.offset, rest.size(), room));
  if (fills_frame && !has(flags_, Flags::copy)) {
    // A part that starts on a word ends on one, so the full frames behind it are all like it.
    const bool repeats = target.offset % word_bytes == 0 && part.size() % word_bytes == 0;
    const std::size_t frames = repeats ? (rest.size() - room) / part.size() + 1 : 1;
    queue_.append_borrowed(record(Verb::write, target), rest.first(frames * part.size()),
                           part.size());
    records_ += frames - 1;
    return frames * part.size();
  }
  wire::put(append(Verb::write, target, part.size()), part);
  if (fills_frame) queue_.seal();
  return part.size();
}

void Packer::write_scatter(RemoteAddress target, ConstBytes source, std::span<const Piece> pieces) {
  std::uint64_t reached = 0;
  std::uint32_t begun = 0;  // what earlier records took of the first piece
  do {
    // A record takes whole pieces while they fit; only a piece that opens a record is cut.
    const std::size_t first = pieces.empty() ? 0 : sizeof(Piece) + pieces[0].bytes - begun;
    const std::size_t room = queue_.room(std::min(first, least_part_bytes));
    std::size_t count = 0;
    std::size_t bytes = 0;
    for (; count < pieces.size(); ++count) {
      const std::size_t next = count == 0 ? first : sizeof(Piece) + pieces[count].bytes;
      if (bytes + next > room) break;
      bytes += next;
    }
    const auto put_piece = [&](std::byte* to, Piece piece) {
      payload_bytes_ += piece.bytes;
      reached = std::max(reached, std::uint64_t{piece.offset} + piece.bytes);
      return wire::put(wire::put(to, wire::bytes_of(piece)),
                       source.subspan(piece.offset, piece.bytes));
    };
    if (count == 0 && !pieces.empty()) {
      const std::uint32_t offset = pieces[0].offset + begun;
      const auto part = static_cast<std::uint32_t>(
          cut(target.offset + offset, pieces[0].bytes - begun, room - sizeof(Piece)));
      put_piece(append(Verb::write_scatter, target, sizeof(Piece) + part), {offset, part});
      begun += part;
      continue;
    }
    std::byte* to = append(Verb::write_scatter, target, bytes);
    for (const Piece& piece : pieces.first(count)) {
      to = put_piece(to, {piece.offset + begun, piece.bytes - begun});
      begun = 0;
    }
    pieces = pieces.subspan(count);
  } while (!pieces.empty());
  notify_if_asked(target, {source.size(), reached});
}

void Packer::write_masked(RemoteAddress target, ConstBytes source,
                          std::span<const std::uint64_t> mask) {
  while (!mask.empty() && mask.back() == 0) mask = mask.first(mask.size() - 1);
  if (mask.empty()) append(Verb::write_masked, target, 0);
  for (std::size_t block = 0; block < mask.size();) {
    while (mask[block] == 0) ++block;
    const std::size_t room = queue_.room(encoded_bytes(mask[block]));
    std::size_t end = block;
    std::size_t bytes = 0;
    for (; end < mask.size() && bytes + encoded_bytes(mask[end]) <= room; ++end) {
      bytes += encoded_bytes(mask[end]);
    }
    std::byte* to = append(Verb::write_masked, target + block * wire::mask_block_bytes, bytes);
    for (; block < end; ++block) {
      to = wire::put(to, wire::bytes_of(mask[block]));
      if (mask[block] == 0) continue;
      to = wire::put(to, source.subspan(block * wire::mask_block_bytes, wire::mask_block_bytes));
      payload_bytes_ += std::popcount(mask[block]);
    }
  }
  const std::uint64_t reached =
      mask.empty() ? 0 : (mask.size() - 1) * wire::mask_block_bytes + std::bit_width(mask.back());
  notify_if_asked(target, {source.size(), reached});
}

void Packer::notify_if_asked(RemoteAddress target, wire::Notify notify) {
  if (!has(flags_, Flags::notify)) return;
  if (records_ > 1 || !queue_.fits(sizeof notify)) queue_.fence_operation();
  wire::put(append(Verb::notify, target, sizeof notify), wire::bytes_of(notify));
}

void Packer::read(RemoteAddress source, Bytes destination) {
  completions_.expect_result(destination.data(), destination.size());
  std::uint64_t done = 0;
  do {
    const wire::Read part{std::min(destination.size() - done, wire::max_read_bytes), done};
    ask_for_result(Verb::read, source + done, wire::bytes_of(part), part.bytes);
    done += part.bytes;
  } while (done < destination.size());
}

void Packer::atomic(Verb verb, RemoteAddress word, wire::Atomic operands, std::uint64_t* old) {
  completions_.expect_result(reinterpret_cast<std::byte*>(old), word_bytes);
  ask_for_result(verb, word, wire::bytes_of(operands), word_bytes);
  payload_bytes_ = word_bytes;
}

void Packer::ask_for_result(Verb verb, RemoteAddress at, ConstBytes payload, std::size_t bytes) {
  wire::put(append(verb, at, payload.size()), payload);
  queue_.newest().result_bytes += static_cast<std::uint32_t>(bytes);
  // Credit for results is given a frame at a time, so no frame may ask for too much.
  if (queue_.newest().result_bytes >= wire::max_read_bytes) queue_.seal();
}

void Packer::message(Verb verb, std::uint8_t subject, ConstBytes head, ConstBytes body) {
  const auto total = static_cast<std::uint32_t>(head.size() + body.size());
  std::uint32_t done = 0;
  do {
    // Parts are performed in order, so the peer assembles one message at a time.
    if (total > queue_.max_payload()) queue_.fence_operation();
    const std::size_t bytes = std::min<std::size_t>(total - done, queue_.max_payload());
    const auto part = std::bit_cast<std::uint64_t>(wire::MessagePart{done, total});
    const std::size_t from_head = std::min(bytes, head.size());
    std::byte* to = append(verb, {RegionId{subject}, part}, bytes);
    wire::put(wire::put(to, head.first(from_head)), body.first(bytes - from_head));
    head = head.subspan(from_head);
    body = body.subspan(bytes - from_head);
    done += static_cast<std::uint32_t>(bytes);
  } while (done < total);
  payload_bytes_ = total;
}

void Packer::lock_request(std::uint64_t key) { append(Verb::lock_request, {RegionId{0}, key}, 0); }

void Packer::sample(std::uint64_t bytes) {
  do {
    const std::size_t part = std::min(bytes, queue_.max_payload());
    queue_.append_borrowed(record(Verb::sample, {RegionId{0}, 0}), wire::padding(part), part);
    bytes -= part;
  } while (bytes != 0);
}

void pack_result(SendQueue& replies, std::uint32_t operation, std::uint64_t position,
                 ConstBytes memory) {
  const bool by_words = memory.size() <= page_bytes &&
                        reinterpret_cast<std::uintptr_t>(memory.data()) % word_bytes == 0;
  for (std::size_t done = 0; done < memory.size();) {
    const std::size_t left = memory.size() - done;
    const ConstBytes part =
        memory.subspan(done, cut(done, left, replies.room(std::min(left, least_part_bytes))));
    std::byte* to = replies.append({Verb::result, 0, 0, operation, position + done}, part.size());
    if (by_words) {
      load_words(to, part);
    } else {
      wire::put(to, part);
    }
    done += part.size();
  }
}

void pack_lent_result(SendQueue& replies, std::uint32_t operation, std::uint64_t position,
                      ConstBytes memory) {
  replies.append_borrowed({Verb::result, 0, 0, operation, position}, memory,
                          replies.max_payload() / word_bytes * word_bytes);
}

}  // namespace multiedge
