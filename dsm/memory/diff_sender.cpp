#include "memory/diff_sender.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "stats/sharing_tracker.hpp"

namespace edgedsm {
namespace {

using multiedge::Flags;
using multiedge::Piece;

constexpr std::size_t small_page_twin_bytes = 1 << 20;

struct PackedDiffs {
  static constexpr Kind kind = Kind::packed_diffs;
};

/// In a packed diff, this comes before each run's bytes.
struct RunHeader {
  Page page;
  std::uint16_t offset;
  std::uint16_t bytes_less_one;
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

DiffSender::DiffSender(Messenger& messenger, AddressSpace& memory, Counters& counters, bool direct,
                       SharingTracker* tracker)
    : messenger_(messenger),
      memory_(memory),
      direct_(direct && tracker == nullptr),
      tracker_(tracker),
      twins_made_(counters.named("twins")),
      diffs_(counters.named("diffs")),
      diff_bytes_(counters.named("diff_bytes")),
      twins_(memory.runtime_view().size()),
      mask_(memory.page_bytes() / line_bytes) {
  // Twins are cut from the front, so a program that needs many wastes at most one huge page.
  const Bytes far = twins_.bytes().subspan(std::min(twins_.bytes().size(), small_page_twin_bytes));
  madvise(far.data(), far.size(), MADV_HUGEPAGE);
  messenger.on<PackedDiffs>([this](NodeId, PackedDiffs, ConstBytes runs) { apply_packed(runs); });
}

std::byte* DiffSender::make_twin(Page page) {
  std::byte* twin = spare_twins_;
  if (twin != nullptr) {
    std::memcpy(static_cast<void*>(&spare_twins_), twin, sizeof spare_twins_);
  } else {
    twin = twins_.bytes().data() + twins_used_bytes_;
    twins_used_bytes_ += memory_.page_bytes();
  }
  std::ranges::copy(memory_.data({page, 1}), twin);
  twins_made_.add();
  return twin;
}

void DiffSender::drop_twin(std::byte* twin) {
  std::memcpy(twin, static_cast<const void*>(&spare_twins_), sizeof spare_twins_);
  spare_twins_ = twin;
}

std::size_t DiffSender::send(Page page, std::byte* twin, NodeId home) {
  if (!compare_(memory_.data({page, 1}).data(), twin, mask_)) return 0;
  // The bytes go from the twin, which holds still, and not from the page.
  const ConstBytes snapshot(twin, memory_.page_bytes());
  const Shape shape = shape_of(mask_);
  direct_ ? send_direct(page, snapshot, home, shape.bytes, shape.runs) : pack(page, snapshot, home);
  diffs_.add();
  diff_bytes_.add(shape.bytes);
  return shape.bytes;
}

void DiffSender::send_direct(Page page, ConstBytes twin, NodeId home, std::size_t bytes,
                             std::size_t runs) {
  const auto changed = [](std::uint64_t line) { return line != 0; };
  const std::span<const std::uint64_t> lines(
      std::ranges::find_if(mask_, changed),
      std::find_if(mask_.rbegin(), mask_.rend(), changed).base());
  multiedge::Endpoint& endpoint = messenger_.endpoint();
  const multiedge::RemoteAddress target = memory_.remote(page);

  // A piece costs its header, and in time about as much as 32 bytes more.
  constexpr std::size_t piece_cost = sizeof(Piece) + 32;
  if (runs > max_pieces || runs * piece_cost + bytes > lines.size() * (line_bytes + 8)) {
    const std::size_t offset = (lines.data() - mask_.data()) * line_bytes;
    endpoint.write_masked(home, target + offset, twin.subspan(offset, lines.size() * line_bytes),
                          lines, Flags::more | traffic::diff);
    return;
  }
  std::size_t count = 0;
  for_each_run(mask_, [&](Piece piece) { pieces_[count++] = piece; });
  if (count == 1) {
    endpoint.write(home, target + pieces_[0].offset,
                   twin.subspan(pieces_[0].offset, pieces_[0].bytes),
                   Flags::copy | Flags::more | traffic::diff);
  } else {
    endpoint.write_scatter(home, target, twin, std::span(pieces_).first(count),
                           Flags::more | traffic::diff);
  }
}

void DiffSender::pack(Page page, ConstBytes twin, NodeId home) {
  if (home != packed_home_) finish();
  packed_home_ = home;
  for_each_run(mask_, [&](Piece piece) {
    if (packed_bytes_ + sizeof(RunHeader) + piece.bytes > packed_.bytes().size()) finish();
    const RunHeader header{page, static_cast<std::uint16_t>(piece.offset),
                           static_cast<std::uint16_t>(piece.bytes - 1)};
    std::byte* out = packed_.bytes().data() + packed_bytes_;
    std::memcpy(out, &header, sizeof header);
    std::memcpy(out + sizeof header, twin.data() + piece.offset, piece.bytes);
    packed_bytes_ += sizeof header + piece.bytes;
  });
}

void DiffSender::finish() {
  if (packed_bytes_ == 0) return;
  messenger_.send(packed_home_, PackedDiffs{}, packed_.bytes().first(packed_bytes_), Flags::more);
  packed_bytes_ = 0;
}

void DiffSender::apply_packed(ConstBytes runs) {
  while (!runs.empty()) {
    const auto header = take<RunHeader>(runs);
    const std::size_t bytes = header.bytes_less_one + std::size_t{1};
    if (tracker_ != nullptr) {
      tracker_->store(header.page, header.offset, runs.first(bytes));
    } else {
      std::memcpy(memory_.data({header.page, 1}).data() + header.offset, runs.data(), bytes);
    }
    runs = runs.subspan(bytes);
  }
}

}  // namespace edgedsm
