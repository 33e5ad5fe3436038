#include "heap/slabs.hpp"

#include <algorithm>

#include "base/failure.hpp"

namespace edgedsm {

void Slabs::Bits::set(std::size_t bit) {
  words_[bit / 64] |= std::uint64_t{1} << bit % 64;
  lowest_word_ = std::min(lowest_word_, bit / 64);
  ++count_;
}

std::size_t Slabs::Bits::take() {
  while (words_[lowest_word_] == 0) ++lowest_word_;
  std::uint64_t& word = words_[lowest_word_];
  const std::size_t bit = 64 * lowest_word_ + std::countr_zero(word);
  word &= word - 1;
  --count_;
  return bit;
}

Slabs::Slabs(Page first_of_heap, std::size_t pages, std::size_t page_bytes)
    : first_of_heap_(first_of_heap),
      page_shift_(std::countr_zero(page_bytes)),
      slabs_(pages),
      class_marks_(pages) {}

void Slabs::mark_pages(const Slab& slab, Slab* with) {
  for (const Page page : slab.run) {
    slabs_[page - first_of_heap_] = with;
    class_marks_[page - first_of_heap_].store(with != nullptr ? slab.size_class + 1 : 0,
                                              std::memory_order_relaxed);
  }
}

void Slabs::add(PageRun run, std::size_t size_class) {
  if (spare_.empty()) spare_.emplace_back();
  const auto block_bytes = static_cast<std::uint32_t>(bytes_of_class(size_class));
  Slab& slab =
      spare_.front() = {.run = run,
                        .offset = (index(run.first) - index(first_of_heap_)) << page_shift_,
                        .size_class = size_class,
                        .block_bytes = block_bytes,
                        .blocks = (run.count << page_shift_) / block_bytes,
                        .list = &spare_,
                        .place = spare_.begin()};
  invariant(slab.blocks <= Bits::capacity, "a slab has a bit for each block");
  for (std::size_t block = 0; block < slab.blocks; ++block) slab.free.set(block);
  mark_pages(slab, &slab);
  file(slab);
}

void Slabs::file(Slab& slab) {
  List& list = slab.free.count() + slab.returned.count() == slab.blocks ? empty_
               : slab.free.count() != 0                                 ? usable_[slab.size_class]
               : slab.returned.count() != 0                             ? awaiting_[slab.size_class]
                                                                        : full_;
  if (&list != slab.list) list.splice(list.end(), *std::exchange(slab.list, &list), slab.place);
}

std::size_t Slabs::take(std::size_t size_class, std::span<std::size_t> offsets) {
  List& usable = usable_[size_class];
  const auto empty = !usable.empty()
                         ? empty_.rend()
                         : std::find_if(empty_.rbegin(), empty_.rend(), [&](const Slab& slab) {
                             return slab.size_class == size_class && slab.free.count() != 0;
                           });
  if (usable.empty() && empty == empty_.rend()) return 0;
  Slab& slab = usable.empty() ? *empty : usable.front();
  offsets = offsets.first(std::min(offsets.size(), slab.free.count()));
  for (std::size_t& offset : offsets) {
    offset = slab.offset + slab.free.take() * slab.block_bytes;
    if (!slab.names.empty()) slab.names.erase(offset);
  }
  file(slab);
  return offsets.size();
}

Slabs::Fault Slabs::put(std::size_t offset, Bits Slab::* set) {
  Slab* const slab = slabs_[offset >> page_shift_];
  if (slab == nullptr) return Fault::not_in_use;
  const auto within = static_cast<std::uint32_t>(offset - slab->offset);
  const std::uint32_t block = within / slab->block_bytes;
  if (within % slab->block_bytes != 0 || block >= slab->blocks) return Fault::no_block;
  if (slab->free.test(block) || slab->returned.test(block)) return Fault::not_in_use;
  (slab->*set).set(block);
  file(*slab);
  return Fault::none;
}

Slabs::Fault Slabs::free(std::size_t offset) { return put(offset, &Slab::free); }

Slabs::Fault Slabs::note_return(std::size_t offset, std::uint64_t number) {
  const Fault fault = put(offset, &Slab::returned);
  if (fault == Fault::none) slabs_[offset >> page_shift_]->last_return = number;
  return fault;
}

bool Slabs::has_returns(std::size_t size_class) const {
  return !awaiting_[size_class].empty() || std::ranges::any_of(empty_, [&](const Slab& slab) {
    return slab.size_class == size_class && slab.returned.count() != 0;
  });
}

void Slabs::accept_returns(std::size_t size_class, std::uint64_t number) {
  for (List* const list : {&awaiting_[size_class], &empty_}) {
    for (auto next = list->begin(); next != list->end();) {
      Slab& slab = *next++;
      if (slab.last_return > number) continue;
      while (slab.returned.count() != 0) slab.free.set(slab.returned.take());
      file(slab);
    }
  }
}

std::optional<PageRun> Slabs::shed(std::size_t keep) {
  if (empty_.size() <= keep) return std::nullopt;
  mark_pages(empty_.front(), nullptr);
  spare_.splice(spare_.begin(), empty_, empty_.begin());
  return spare_.front().run;
}

void Slabs::name(std::size_t offset, const BlockName& name) {
  slabs_[offset >> page_shift_]->names[offset] = name;
}

const BlockName* Slabs::name_at(std::size_t offset) const {
  const Slab* const slab = slabs_[offset >> page_shift_];
  if (slab == nullptr) return nullptr;
  const auto found = slab->names.find(offset);
  return found != slab->names.end() ? &found->second : nullptr;
}

}  // namespace edgedsm
