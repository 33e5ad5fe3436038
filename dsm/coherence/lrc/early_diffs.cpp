#include "coherence/lrc/early_diffs.hpp"

#include "coherence/diffs/encoding.hpp"

namespace edgedsm::lrc {

EarlyDiffs::EarlyDiffs(Tables& tables)
    : tables_(tables),
      mask_(tables.pages.page_bytes() / line_bytes),
      bytes_(tables.pages.page_bytes()),
      encoded_(diff::most_bytes(bytes_.size())),
      shields_(tables.tuning.shielded_bytes / bytes_.size()),
      masks_(shields_.size() * mask_.size()) {}

Timestamp EarlyDiffs::followed_by(const DiffSender::Landing& landing) const {
  ConstBytes label = landing.label;
  const std::size_t nodes = tables_.messenger.nodes();
  return label.empty() ? Timestamp(nodes) : Timestamp::read(label, nodes);
}

bool EarlyDiffs::is_early(const DiffSender::Landing& landing) const {
  return !landing.label.empty() && !tables_.versions.at_home().covers(followed_by(landing));
}

// A writer's version has a forward fence. So a diff of its that comes before the version cannot
// have happened after the shielded one.
ConstBytes EarlyDiffs::sort_out(const DiffSender::Landing& landing) {
  drop_spent_shields();
  std::ranges::fill(mask_, 0);
  for (ConstBytes rest = landing.diff; !rest.empty();) {
    const diff::Line line = diff::take_line(rest);
    diff::apply(line, bytes_.data(), true);
    mask_[line.offset / line_bytes] |= line.mask;
  }
  for (std::size_t at = 0; at < count_; ++at) {
    if (shields_[at].page != landing.page || shields_[at].late_writer != landing.writer) continue;
    tables_.note(landing.page, "a late diff meets a shield");
    for (std::size_t line = 0; line < mask_.size(); ++line) mask_[line] &= ~mask_of(at)[line];
  }
  const Timestamp followed = followed_by(landing);
  const Timestamp held = tables_.versions.at_home();
  if (!held.covers(followed)) early_diffs_.add();
  for (std::size_t at = 0; at < tables_.messenger.nodes(); ++at) {
    const NodeId writer = node_id(at);
    if (held[writer] >= followed[writer]) continue;
    invariant(writer != landing.writer, "a writer's own diffs land in their order");
    add_shield({landing.page, writer, followed[writer]}, mask_);
  }
  return diff::encode(bytes_.data(), mask_, encoded_);
}

void EarlyDiffs::drop_spent_shields() {
  const Timestamp held = tables_.versions.at_home();
  for (std::size_t at = count_; at-- != 0;) {
    if (held[shields_[at].late_writer] < shields_[at].version) continue;
    const std::size_t last = --count_;
    if (at == last) continue;
    shields_[at] = shields_[last];
    std::ranges::copy(mask_of(last), mask_of(at).begin());
  }
}

void EarlyDiffs::add_shield(Shield shield, std::span<const std::uint64_t> bytes) {
  if (count_ == shields_.size()) {
    fail_with("more than {} diffs have overtaken earlier ones of node {}: its links have stalled",
              shields_.size(), index(shield.late_writer));
  }
  shields_[count_] = shield;
  std::ranges::copy(bytes, mask_of(count_).begin());
  ++count_;
}

}  // namespace edgedsm::lrc
