#include "edgedsm/diff_sender.hpp"

#include <algorithm>
#include <array>

#include "coherence/diffs/encoding.hpp"
#include "net/messenger.hpp"

namespace edgedsm {
namespace {

using multiedge::Piece;

constexpr std::size_t max_pieces = 512;

struct PackedDiffs {
  static constexpr Kind kind = Kind::packed_diffs;
};

/// In a message of packed diffs, this comes before each.
struct DiffHeader {
  Page page;
  std::uint32_t bytes : 20;
  /// The label comes first.
  std::uint32_t label_bytes : 11;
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

DiffSender::Workspace::Workspace(const DiffSender& sender)
    : mutex(sender.messenger_.waiter()),
      mask(sender.memory_.page_bytes() / line_bytes),
      packed(sender.messenger_.tuning().packed_diff_bytes + most_label_bytes),
      kept(sender.most_kept() * diff::most_bytes(sender.memory_.page_bytes())) {}

DiffSender::DiffSender(Messenger& messenger, NodeMemory& memory)
    : land([&memory](const Landing& one) { memory.apply_diff(one.page, one.diff, false); }),
      messenger_(messenger),
      memory_(memory),
      twins_made_(messenger.probe().counter("twins")),
      diffs_(messenger.probe().counter("diffs")),
      diff_bytes_(messenger.probe().counter("diff_bytes")),
      twins_mutex_(messenger.waiter()),
      twins_(memory.pages() * memory.page_bytes()) {
  twins_.expect_dense_use();
  while (workspaces_.size() <= messenger.tuning().threads_per_node) workspaces_.emplace_back(*this);
  messenger.on<PackedDiffs>([this](NodeId writer, PackedDiffs, ConstBytes diffs) {
    while (!diffs.empty()) {
      const auto header = take<DiffHeader>(diffs);
      land({writer, header.page, diffs.subspan(header.label_bytes, header.bytes),
            header.pushed != 0, diffs.first(header.label_bytes)});
      diffs = diffs.subspan(header.label_bytes + header.bytes);
    }
  });
}

std::size_t DiffSender::most_kept() const { return messenger_.tuning().batch_pages; }

std::byte* DiffSender::take_buffer() {
  const std::scoped_lock lock(twins_mutex_);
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
  twins_made_.add();
  std::byte* const twin = take_buffer();
  memory_.copy_out(page, twin);
  return twin;
}

void DiffSender::drop_twin(std::byte* twin) {
  const std::scoped_lock lock(twins_mutex_);
  std::memcpy(twin, static_cast<const void*>(&spare_twins_), sizeof spare_twins_);
  spare_twins_ = twin;
}

DiffSender::Batch::Batch(DiffSender& sender)
    : sender_(sender), workspace_([&]() -> Workspace& {
        const int worker = sender.messenger_.waiter().this_thread().worker;
        const std::size_t threads = sender.workspaces_.size() - 1;
        return sender.workspaces_[worker < 0 ? threads : worker % threads];
      }()) {
  workspace_.mutex.lock();
}

DiffSender::Batch::~Batch() {
  finish();
  workspace_.mutex.unlock();
}

std::size_t DiffSender::Batch::compare(Page page, std::byte* twin) {
  page_ = page;
  twin_ = {twin, sender_.memory_.page_bytes()};
  const Shape shape =
      sender_.memory_.compare(page, twin, workspace_.mask) ? shape_of(workspace_.mask) : Shape();
  changed_runs_ = shape.runs;
  return changed_bytes_ = shape.bytes;
}

ConstBytes DiffSender::Batch::keep_encoded() {
  const ConstBytes encoded =
      diff::encode(twin_.data(), workspace_.mask, workspace_.kept.bytes().subspan(kept_bytes_));
  kept_bytes_ += encoded.size();
  return encoded;
}

void DiffSender::Batch::send(NodeId home, bool pushed, ConstBytes label) {
  if (changed_bytes_ == 0) return;
  const bool direct = sender_.messenger_.tuning().direct_diffs;
  invariant(!(direct && pushed), "a home sees each diff that readers get as an update");
  invariant(label.size() <= (direct ? 0 : most_label_bytes), "a diff has room for its label");
  direct ? send_direct(home) : pack(home, pushed, label);
  sender_.messenger_.probe().diffed(page_);
  sender_.diffs_.add();
  sender_.diff_bytes_.add(changed_bytes_);
}

void DiffSender::Batch::send_direct(NodeId home) {
  const std::vector<std::uint64_t>& mask = workspace_.mask;
  const auto changed = [](std::uint64_t line) { return line != 0; };
  const std::span<const std::uint64_t> lines(
      std::ranges::find_if(mask, changed),
      std::find_if(mask.rbegin(), mask.rend(), changed).base());
  Fabric& fabric = sender_.messenger_.fabric();
  const RemoteAddress target = sender_.memory_.remote(page_);

  // A piece costs its header, and in time about as much as 32 bytes more.
  constexpr std::size_t piece_cost = sizeof(Piece) + 32;
  if (changed_runs_ > max_pieces ||
      changed_runs_ * piece_cost + changed_bytes_ > lines.size() * (line_bytes + 8)) {
    const std::size_t offset = (lines.data() - mask.data()) * line_bytes;
    fabric.write_masked(home, target + offset, twin_.subspan(offset, lines.size() * line_bytes),
                        lines, Flags::more | traffic::diff);
    return;
  }
  std::array<Piece, max_pieces> pieces;
  std::size_t count = 0;
  for_each_run(mask, [&](Piece piece) { pieces[count++] = piece; });
  if (count == 1) {
    fabric.write(home, target + pieces[0].offset, twin_.subspan(pieces[0].offset, pieces[0].bytes),
                 Flags::copy | Flags::more | traffic::diff);
  } else {
    fabric.write_scatter(home, target, twin_, std::span(pieces).first(count),
                         Flags::more | traffic::diff);
  }
}

void DiffSender::Batch::pack(NodeId home, bool pushed, ConstBytes label) {
  const Bytes packed = workspace_.packed.bytes();
  const std::size_t head_bytes = sizeof(DiffHeader) + label.size();
  if (home != packed_home_ || packed_bytes_ + head_bytes + diff::most_bytes(twin_.size()) >
                                  sender_.messenger_.tuning().packed_diff_bytes)
    finish();
  packed_home_ = home;
  Bytes room = packed.subspan(packed_bytes_);
  const std::size_t bytes =
      diff::encode(twin_.data(), workspace_.mask, room.subspan(head_bytes)).size();
  put(room, bytes_of(DiffHeader{page_, static_cast<std::uint32_t>(bytes),
                                static_cast<std::uint32_t>(label.size()), pushed}));
  put(room, label);
  packed_bytes_ += head_bytes + bytes;
}

void DiffSender::Batch::finish() {
  if (packed_bytes_ == 0) return;
  sender_.messenger_.send(packed_home_, PackedDiffs{},
                          workspace_.packed.bytes().first(std::exchange(packed_bytes_, 0)),
                          Flags::more);
}

}  // namespace edgedsm
