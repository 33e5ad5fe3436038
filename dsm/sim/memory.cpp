#include "sim/memory.hpp"

#include <algorithm>

#include "base/atomic_operation.hpp"
#include "coherence/diffs/encoding.hpp"

namespace edgedsm::simulated {
namespace {

bool is_zero(ConstBytes bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{}; });
}

}  // namespace

TableMemory::TableMemory(const Layout& layout, Fibers& fibers, Checker& checker, Random random,
                         bool forgets, NodeId self)
    : layout_(layout),
      self_(self),
      fibers_(fibers),
      checker_(checker),
      random_(random),
      forgets_(forgets),
      bytes_(layout.pages * layout.page_bytes),
      access_(layout.pages),
      forgotten_(layout.pages),
      ceilings_(layout.pages, Access::write),
      has_memory_(layout.pages) {}

Bytes TableMemory::reach(std::size_t offset, std::size_t bytes, Access wanted) {
  const Page page = page_at(offset / page_bytes());
  fibers_.pause();
  while (protected_ &&
         (std::min(access(page), ceilings_[index(page)]) < wanted || forgotten_[index(page)])) {
    forgotten_[index(page)] = false;
    checker_.note(page, wanted == Access::write ? "write fault" : "read fault");
    fibers_.current().thread.fault_offset = offset % page_bytes();
    fibers_.current().thread.fault_instruction = bytes;  // accesses of one width stand for a loop
    ceilings_[index(page)] < wanted ? rights_->fault(page, wanted) : protocol_->fault(page, wanted);
  }
  return bytes_.bytes().subspan(offset, bytes);
}

void TableMemory::set_access(PageRun run, Access access) {
  if (forgets_ && random_.chance(0.03)) forgotten_.assign(pages(), true);
  fibers_.pause_often();
  // Other workers can still write the page here, though its state already says otherwise.
  if (access == Access::none && this->access(run.first) == Access::write && random_.chance(0.2))
    fibers_.sleep_for(random_.up_to(std::chrono::microseconds(300)));
  std::fill_n(&access_.at(index(run.first)), run.count, access);
  if (access != Access::none) {
    for (const Page page : run) has_memory_[index(page)] = true;
  }
  fibers_.pause();
}

void TableMemory::set_ceiling(PageRun run, Limiter /*limiter*/, Access ceiling) {
  std::fill_n(&ceilings_.at(index(run.first)), run.count, ceiling);
}

bool TableMemory::is_resident(Page page) const {
  return has_memory_[index(page)] || !is_zero(data({page, 1}));
}

MemoryUse TableMemory::measure() {
  std::size_t resident = 0;
  for (std::size_t page = 0; page < pages(); ++page) resident += is_resident(page_at(page)) ? 1 : 0;
  const std::size_t bound = layout_.bounds.at(index(self_));
  return {resident, bound, bound, 1};
}

PageRun TableMemory::next_touched(Page from) {
  fibers_.pause();
  while (index(from) < pages() && !is_resident(from)) ++from;
  return {from, index(from) < pages() ? 1U : 0U};
}

void TableMemory::copy_out(Page page, std::byte* copy) {
  for (std::size_t at = 0; at < page_bytes(); at += line_bytes) {
    fibers_.pause_often();
    std::memcpy(copy + at, &data({page, 1})[at], line_bytes);
  }
}

bool TableMemory::compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) {
  static const CompareFunction compare_lines = comparers().front().compare;
  bool any = false;
  for (std::size_t line = 0; line < mask.size(); ++line) {
    any |= compare_lines(&data({page, 1})[line * line_bytes], twin + line * line_bytes,
                         mask.subspan(line, 1));
    fibers_.pause_often();
  }
  return any;
}

void TableMemory::apply_diff(Page page, ConstBytes diff, bool exclusive) {
  while (!diff.empty()) {
    fibers_.pause_often();
    invariant(!exclusive || access(page) != Access::write,
              "nobody writes a page that is exclusive");
    diff::apply(diff::take_line(diff), data({page, 1}).data(), exclusive);
  }
}

void TableMemory::install(PageRun run, ConstBytes bytes, Access access) {
  for (const Page page : run)
    invariant(this->access(page) == Access::none, "a page is closed while it is filled");
  bytes.empty() ? std::memset(data(run).data(), 0, data(run).size())
                : std::memcpy(data(run).data(), bytes.data(), bytes.size());
  for (const Page page : run) has_memory_[index(page)] = true;
  set_access(run, access);
}

void TableMemory::discard(PageRun run) {
  for (const Page page : run)
    invariant(access(page) == Access::none, "a page is closed while it is discarded");
  std::ranges::fill(data(run), std::byte{});
  for (const Page page : run) has_memory_[index(page)] = false;
}

Bytes TableMemory::heap() const {
  return Bytes(reinterpret_cast<std::byte*>(Layout::address), bytes_.bytes().size())
      .subspan(layout_.static_pages * page_bytes());
}

std::optional<ProgramView::Place> TableMemory::locate(std::uintptr_t address) const {
  const std::size_t offset = address - Layout::address;
  return Place{page_at(offset / page_bytes()), static_cast<std::uint32_t>(offset % page_bytes())};
}

std::uint64_t TableMemory::load(std::uintptr_t address, std::size_t bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, reach(address - Layout::address, bytes, Access::read).data(), bytes);
  return value;
}

void TableMemory::store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) {
  std::memcpy(reach(address - Layout::address, bytes, Access::write).data(), &value, bytes);
}

std::uint64_t TableMemory::perform(std::uintptr_t address, const AtomicOperation& operation) {
  const Access wanted =
      operation.verb == AtomicOperation::Verb::load ? Access::read : Access::write;
  const std::uint64_t old =
      operation.run_on(reach(address - Layout::address, operation.bytes, wanted).data());
  fibers_.pause();
  return old;
}

}  // namespace edgedsm::simulated
