#include "coherence/diffs/diff_sender.hpp"

#include <algorithm>

namespace edgedsm {
namespace {

using multiedge::Piece;

struct PackedDiffs {
  static constexpr Kind kind = Kind::packed_diffs;
};

/// In a message of packed diffs, this comes before each.
struct DiffHeader {
  Page page;
  std::uint32_t bytes : 31;
  /// Readers get it too, as an update.
  std::uint32_t pushed : 1;
};

/// A bit for each byte that differs in state from the byte before it.
std::uint64_t edges_of(std::uint64_t line, std::uint64_t line_before) {
  return line ^ (line << 1 | line_before >> 63);
}

template <class Visit>
void for_each_run(std::span<const std::uint64_t> mask, Visit visit) {
  std::uint32_t start = 0;
  bool inside = false;
  for (std::size_t line = 0; line <= mask.size(); ++line) {
    std::uint64_t edges =
        edges_of(line < mask.size() ? mask[line] : 0, line > 0 ? mask[line - 1] : 0);
    for (; edges != 0; edges &= edges - 1) {
      const auto at = static_cast<std::uint32_t>(line * line_bytes + std::countr_zero(edges));
      if (inside) visit(Piece{start, at - start});
      start = at;
      inside = !inside;
    }
  }
}

struct Shape {
  std::size_t bytes = 0;
  std::size_t runs = 0;
};

#if defined(__x86_64__)
[[gnu::target("popcnt")]]
#endif
Shape shape_of(std::span<const std::uint64_t> mask) {
  Shape shape;
  std::uint64_t before = 0;
  for (const std::uint64_t line : mask) {
    shape.bytes += __builtin_popcountll(line);
    shape.runs += __builtin_popcountll(edges_of(line, before) & line);
    before = line;
  }
  return shape;
}

}  // namespace

DiffSender::DiffSender(Messenger& messenger, NodeMemory& memory, Mutex& mutex)
    : messenger_(messenger),
      memory_(memory),
      mutex_(mutex),
      twins_made_(messenger.probe().counter("twins")),
      diffs_(messenger.probe().counter("diffs")),
      diff_bytes_(messenger.probe().counter("diff_bytes")),
      twins_(memory.pages() * memory.page_bytes()),
      mask_(memory.page_bytes() / line_bytes),
      encoding_room_(diff::most_bytes(memory.page_bytes())),
      packed_(messenger.tuning().packed_diff_bytes) {
  messenger.on<PackedDiffs>([this](NodeId, PackedDiffs, ConstBytes diffs) { apply_packed(diffs); });
}

std::byte* DiffSender::take_twin() {
  twins_made_.add();
  std::byte* const twin = spare_twins_;
  if (twin == nullptr) {
    invariant(twins_used_bytes_ < twins_.bytes().size(), "no page has two twins");
    return &twins_.bytes()[std::exchange(twins_used_bytes_,
                                         twins_used_bytes_ + memory_.page_bytes())];
  }
  std::memcpy(static_cast<void*>(&spare_twins_), twin, sizeof spare_twins_);
  return twin;
}

std::byte* DiffSender::make_twin(Page page) {
  std::byte* const twin = take_twin();
  memory_.copy_out(page, twin);
  return twin;
}

std::byte* DiffSender::make_twin_of(ConstBytes bytes) {
  std::byte* const twin = take_twin();
  bytes.empty() ? std::memset(twin, 0, memory_.page_bytes())
                : std::memcpy(twin, bytes.data(), memory_.page_bytes());
  return twin;
}

void DiffSender::drop_twin(std::byte* twin) {
  std::memcpy(twin, static_cast<const void*>(&spare_twins_), sizeof spare_twins_);
  spare_twins_ = twin;
}

std::size_t DiffSender::send(Page page, std::byte* twin, NodeId home) {
  return compare(page, twin) ? send_compared(home, false) : 0;
}

bool DiffSender::compare(Page page, std::byte* twin) {
  compared_page_ = page;
  compared_twin_ = {twin, memory_.page_bytes()};
  encoded_ = {};
  return memory_.compare(page, twin, mask_);
}

std::size_t DiffSender::changed_bytes() const { return shape_of(mask_).bytes; }

ConstBytes DiffSender::encoded() {
  if (encoded_.empty()) encoded_ = diff::encode(compared_twin_.data(), mask_, encoding_room_);
  return encoded_;
}

std::size_t DiffSender::send_compared(NodeId home, bool pushed) {
  const Shape shape = shape_of(mask_);
  const bool direct = messenger_.tuning().direct_diffs;
  invariant(!(direct && pushed), "a home sees each diff that readers get as an update");
  direct ? send_direct(home, shape.bytes, shape.runs) : pack(home, pushed);
  diffs_.add();
  diff_bytes_.add(shape.bytes);
  return shape.bytes;
}

void DiffSender::send_direct(NodeId home, std::size_t bytes, std::size_t runs) {
  const ConstBytes twin = compared_twin_;
  const auto changed = [](std::uint64_t line) { return line != 0; };
  const std::span<const std::uint64_t> lines(
      std::ranges::find_if(mask_, changed),
      std::find_if(mask_.rbegin(), mask_.rend(), changed).base());
  Fabric& fabric = messenger_.fabric();
  const RemoteAddress target = memory_.remote(compared_page_);

  // A piece costs its header, and in time about as much as 32 bytes more.
  constexpr std::size_t piece_cost = sizeof(Piece) + 32;
  if (runs > max_pieces || runs * piece_cost + bytes > lines.size() * (line_bytes + 8)) {
    const std::size_t offset = (lines.data() - mask_.data()) * line_bytes;
    fabric.write_masked(home, target + offset, twin.subspan(offset, lines.size() * line_bytes),
                        lines, Flags::more | traffic::diff);
    return;
  }
  std::array<Piece, max_pieces> pieces;
  std::size_t count = 0;
  for_each_run(mask_, [&](Piece piece) { pieces[count++] = piece; });
  if (count == 1) {
    fabric.write(home, target + pieces[0].offset, twin.subspan(pieces[0].offset, pieces[0].bytes),
                 Flags::copy | Flags::more | traffic::diff);
  } else {
    fabric.write_scatter(home, target, twin, std::span(pieces).first(count),
                         Flags::more | traffic::diff);
  }
}

void DiffSender::pack(NodeId home, bool pushed) {
  const std::size_t most_bytes = sizeof(DiffHeader) + encoding_room_.size();
  if (home != packed_home_ || packed_bytes_ + most_bytes > packed_.bytes().size()) finish();
  packed_home_ = home;
  Bytes room = packed_.bytes().subspan(packed_bytes_);
  encoded_ = diff::encode(compared_twin_.data(), mask_, room.subspan(sizeof(DiffHeader)));
  put(room,
      bytes_of(DiffHeader{compared_page_, static_cast<std::uint32_t>(encoded_.size()), pushed}));
  packed_bytes_ += sizeof(DiffHeader) + encoded_.size();
}

void DiffSender::finish() {
  if (packed_bytes_ == 0) return;
  messenger_.send(packed_home_, PackedDiffs{}, packed_.bytes().first(packed_bytes_), Flags::more);
  packed_bytes_ = 0;
}

void DiffSender::apply_packed(ConstBytes diffs) {
  const std::scoped_lock lock(mutex_);
  while (!diffs.empty()) {
    const auto header = take<DiffHeader>(diffs);
    const ConstBytes diff = diffs.first(header.bytes);
    if (on_landing) on_landing(header.page, diff, header.pushed != 0);
    memory_.apply_diff(header.page, diff);
    diffs = diffs.subspan(header.bytes);
  }
}

}  // namespace edgedsm
