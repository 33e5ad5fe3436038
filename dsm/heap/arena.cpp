#include "heap/arena.hpp"

#include <algorithm>

#include "edgedsm/edgedsm.h"

namespace edgedsm {

struct Arena::Request {
  static constexpr Kind kind = Kind::small_blocks;
  enum class Verb : std::uint8_t {
    /// Followed by `count` offsets and a stamp, or by nothing. The answer is a slab that the owner
    /// no longer needs, for the asker to free.
    take_back,
    name,
  };

  Verb verb;
  std::size_t count;
  std::size_t offset;
  Answers::Address from;
};

Arena::Arena(const HeapParts& parts, Answers& answers, PageHeap& pages)
    : messenger_(parts.messenger),
      tuning_(messenger_.tuning()),
      answers_(answers),
      pages_(pages),
      heap_address_(reinterpret_cast<std::uintptr_t>(parts.view.heap().data())),
      page_bytes_(parts.memory.page_bytes()),
      blocks_returned_(messenger_.probe().counter("blocks_returned")),
      mutex_(messenger_.waiter()),
      slabs_(parts.view.locate(heap_address_)->page, parts.memory.pages(),
             parts.memory.page_bytes()) {
  messenger_.on<Request>(
      [this](NodeId, const Request& request, ConstBytes body) { serve(request, body); });
}

std::size_t Arena::allocate(std::size_t size_class, std::span<std::size_t> offsets) {
  const auto take = [&] {
    const std::scoped_lock lock(mutex_);
    return slabs_.take(size_class, offsets);
  };
  std::size_t count = take();
  if (count == 0 && accept_returns(size_class)) count = take();
  if (count != 0) return count;
  const Holding slab{{Page{}, slab_pages(size_class)},
                     static_cast<std::uint16_t>(bytes_of_class(size_class)),
                     messenger_.self()};
  const std::optional<PageRun> grant = pages_.allocate({slab}, EDSM_FIRST_TOUCH);
  const std::scoped_lock lock(mutex_);
  if (grant) slabs_.add(*grant, size_class);
  return slabs_.take(size_class, offsets);
}

// The slabs of a small heap are so short that what is left over at their end could be a large part.
std::uint32_t Arena::slab_pages(std::size_t size_class) const {
  std::size_t bytes = tuning_.slab_pages * page_bytes_;
  while (bytes % bytes_of_class(size_class) > bytes / 8) bytes += page_bytes_;
  return bytes / page_bytes_;
}

bool Arena::accept_returns(std::size_t size_class) {
  std::unique_lock lock(mutex_);
  if (!slabs_.has_returns(size_class)) return false;
  const std::uint64_t acquired = returns_;
  lock.unlock();
  messenger_.protocol().acquire();
  lock.lock();
  slabs_.accept_returns(size_class, acquired);
  return true;
}

void Arena::check(Slabs::Fault fault, std::size_t offset) const {
  if (fault == Slabs::Fault::not_in_use) fail_with("double free of {:#x}", heap_address_ + offset);
  if (fault == Slabs::Fault::no_block)
    fail_with("free of {:#x}, where no block starts", heap_address_ + offset);
}

void Arena::free_own(std::span<const std::size_t> offsets) {
  {
    const std::scoped_lock lock(mutex_);
    for (const std::size_t offset : offsets) check(slabs_.free(offset), offset);
  }
  shed(tuning_.empty_slabs);
}

void Arena::shed(std::size_t keep) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const std::optional<PageRun> slab = slabs_.shed(keep);
    lock.unlock();
    if (!slab) return;
    invariant(pages_.free(*slab), "a slab is in use until its owner sheds it");
  }
}

void Arena::free_others(NodeId owner, std::size_t offset) {
  std::unique_lock lock(mutex_);
  outbox_.push_back({owner, offset});
  if (outbox_.size() < batch_blocks_) return;
  batch_blocks_ = std::min(2 * batch_blocks_, tuning_.returned_blocks);
  std::vector<Parting> blocks = std::exchange(outbox_, {});
  lock.unlock();
  send_back(std::move(blocks));
}

void Arena::trim() {
  std::unique_lock lock(mutex_);
  std::vector<Parting> blocks = std::exchange(outbox_, {});
  lock.unlock();
  if (!blocks.empty()) send_back(std::move(blocks));
  shed(0);
}

void Arena::send_back(std::vector<Parting> blocks) {
  messenger_.release();
  blocks_returned_.add(blocks.size());
  std::ranges::sort(blocks, {}, &Parting::owner);
  std::vector<std::byte> body(blocks.size() * sizeof(std::size_t) + sizeof(Messenger::StampBuffer));
  for (auto next = blocks.begin(); next != blocks.end();) {
    const NodeId owner = next->owner;
    Request request{Request::Verb::take_back};
    Bytes room = body;
    for (; next != blocks.end() && next->owner == owner; ++next, ++request.count)
      put(room, bytes_of(next->offset));
    room = room.subspan(messenger_.write_stamp(owner, room).size());
    // As in any stamped message, the fence keeps the stamp behind the release that it announces.
    auto slab =
        answers_.ask<PageRun>(owner, request, {body.data(), room.data()}, Flags::backward_fence);
    for (; slab.count != 0; slab = answers_.ask<PageRun>(owner, Request{Request::Verb::take_back}))
      invariant(pages_.free(slab), "a slab is in use until its owner sheds it");
  }
}

void Arena::serve(const Request& request, ConstBytes body) {
  if (request.verb == Request::Verb::name) {
    const std::scoped_lock lock(mutex_);
    const BlockName* const name = slabs_.name_at(request.offset);
    return answers_.give(request.from, name != nullptr ? *name : BlockName{});
  }
  messenger_.read_stamp(request.from.caller.node,
                        body.subspan(request.count * sizeof(std::size_t)));
  const std::scoped_lock lock(mutex_);
  ++returns_;
  for (std::size_t left = request.count; left != 0; --left) {
    const auto offset = take<std::size_t>(body);
    check(slabs_.note_return(offset, returns_), offset);
  }
  answers_.give(request.from, slabs_.shed(tuning_.empty_slabs).value_or(PageRun{}));
}

void Arena::name(std::size_t offset, const BlockName& name) {
  const std::scoped_lock lock(mutex_);
  slabs_.name(offset, name);
}

BlockName Arena::name_at(NodeId owner, std::size_t offset) {
  return answers_.ask<BlockName>(owner, Request{.verb = Request::Verb::name, .offset = offset});
}

}  // namespace edgedsm
