#include "linux/memory/address_space.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <limits>
#include <stdexcept>
#include <system_error>

#include "base/atomic_operation.hpp"
#include "coherence/diffs/encoding.hpp"
#include "linux/memory/newer_kernel.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

#ifdef __SANITIZE_THREAD__
// ThreadSanitizer allows mappings in a few ranges only.
constexpr std::uintptr_t heap_address = 0x10'0000'0000;
#else
// Far from the program, the libraries and AddressSanitizer's shadow.
constexpr std::uintptr_t heap_address = 0x2000'0000'0000;
#endif

std::unique_ptr<Protection> choose_protection(const std::string& name, int memory_file,
                                              bool executable) {
  if (name == "mprotect") return make_mprotect_protection(executable);
  try {
    return make_uffd_protection(memory_file);
  } catch (const std::system_error& error) {
    if (name == "auto") return make_mprotect_protection(executable);
    throw std::runtime_error(
        fmt::format("--vm uffd is not available here: {}; use --vm mprotect", error.what()));
  }
}

/// Runs with no more than this many closed pages between them are closed in one system call.
constexpr std::int64_t widest_gap = 128;
/// To close so many bytes and open them again takes less time than a core loses to one interrupt.
#ifdef __x86_64__
constexpr std::size_t bytes_worth_an_interrupt = 32 << 10;
#else
// Where a fault may not say what it was, a read of a page that is being reopened would pass for a
// write.
constexpr std::size_t bytes_worth_an_interrupt = 0;
#endif

}  // namespace

class AddressSpace::Lock {
 public:
  Lock(AddressSpace& space, PageRun run)
      : space_(space), run_(run), whole_(space.whole_mutex_, std::defer_lock) {
    if (!space.is_sharded_.load(std::memory_order_acquire)) whole_.lock();
    space.locks_.lock(run);
  }
  ~Lock() { space_.locks_.unlock(run_); }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  AddressSpace& space_;
  PageRun run_;
  std::unique_lock<Mutex> whole_;
};

AddressSpace::AddressSpace(const Settings& settings, const ProgramImage& image,
                           std::size_t heap_bytes, bool keep_statics, std::size_t workers,
                           Waiter& waiter)
    : shift_(std::countr_zero(static_cast<std::size_t>(settings.block))),
      cheap_pages_(settings.lever(settings.cheap_pages)),
      executable_(image.runs_stack),
      widest_open_gap_((workers - 1) * bytes_worth_an_interrupt >> shift_),
      file_(memfd_create("edgedsm", MFD_CLOEXEC), "memfd_create"),
      heap_offset_(round_up(image.statics_bytes(settings.block), page_table_bytes)),
      runtime_view_(heap_offset_ + heap_bytes),
      protection_(choose_protection(settings.vm, file_.get(), executable_)),
      locks_(waiter, pages()),
      access_(pages()),
      openings_(pages() + 1),
      lowered_(pages()),
      backing_(pages()),
      whole_mutex_(waiter) {
  multiedge::checked(ftruncate(file_.get(), static_cast<off_t>(runtime_view().size())),
                     "cannot size the shared memory file (raise `ulimit -f`)");
  map_view({runtime_view(), 0}, MAP_FIXED);
  protection_->adopt_runtime_view(runtime_view());
  const Extent heap{{reinterpret_cast<std::byte*>(heap_address), heap_bytes}, heap_offset_};
  map_view(heap, MAP_FIXED_NOREPLACE);
  extents_.add(heap);
  for (const auto& [view, initialised_bytes] : image.statics) {
    if (keep_statics)
      std::ranges::copy(view.first(initialised_bytes), &runtime_view()[statics_end_]);
    add_statics(view);
  }
}

PageRun AddressSpace::add_statics(Bytes view) {
  const Extent extent{view, statics_end_};
  if (view.size() > heap_offset_ - statics_end_ || extents_.all().size() == Extents::most)
    throw std::length_error("there is no room for more libraries' variables");
  statics_end_ += round_up(view.size(), page_bytes());
  const PageRun run = pages_at(extent.file_offset, view.size());
  const Lock lock(*this, run);
  map_view(extent, MAP_FIXED);
  extents_.add(extent);
  if (!is_protected()) return run;
  // A read-ahead may have given these pages some access before they were in the view.
  protection_->adopt(extent);
  record(run, Access::none);
  return run;
}

AddressSpace::~AddressSpace() { munmap(heap().data(), heap().size()); }

void AddressSpace::map_view(const Extent& segment, int placement) {
  const Bytes view = segment.view;
  const int protection = PROT_READ | PROT_WRITE | (executable_ ? PROT_EXEC : 0);
  if (mmap(view.data(), view.size(), protection, MAP_SHARED | MAP_NORESERVE | placement,
           file_.get(), static_cast<off_t>(segment.file_offset)) == MAP_FAILED) {
    const char* cause = errno == EEXIST ? "is already occupied" : "cannot be mapped";
    multiedge::checked(-1,
                       fmt::format("the shared range {} to {} {}", static_cast<void*>(view.data()),
                                   static_cast<void*>(view.data() + view.size()), cause));
  }
  // A forked child would write to the node's copy unseen, and a core dump would fill in every hole.
  madvise(view.data(), view.size(), MADV_DONTFORK);
  madvise(view.data(), view.size(), MADV_DONTDUMP);
  // A huge page would make untouched pages look touched.
  madvise(view.data(), view.size(), MADV_NOHUGEPAGE);
}

template <class Visit>
void AddressSpace::for_extents(PageRun run, Visit visit) const {
  for (const Extent& segment : extents_.all()) {
    if (index(run.first) << shift_ >= heap_offset_ && segment.file_offset != heap_offset_) break;
    const std::size_t begin = std::max(index(run.begin()) << shift_, segment.file_offset);
    const std::size_t end =
        std::min(index(run.end()) << shift_, segment.file_offset + segment.view.size());
    if (begin < end)
      visit(Extent{segment.view.subspan(begin - segment.file_offset, end - begin), begin});
  }
}

// A page whose entry is never written takes no memory in the table.
void AddressSpace::note_access(const auto& pages, Access access) {
  for (const Page page : pages) {
    if (this->access(page) != access) access_[page].store(access, std::memory_order_relaxed);
  }
}

void AddressSpace::set_access(PageRun run, Access access) {
  const Lock lock(*this, run);
  note_access(run, access);
  apply(run);
}

void AddressSpace::close(std::span<const Page> pages) {
  while (!pages.empty()) {
    const auto is_far = [](Page page, Page next) { return next - page > widest_gap; };
    const std::size_t count = std::min<std::size_t>(
        std::ranges::adjacent_find(pages, is_far) - pages.begin() + 1, pages.size());
    const PageRun range = run_between(pages.front(), pages[count - 1] + 1);
    const Lock lock(*this, range);
    note_access(pages.first(count), Access::none);
    if (widest_open_gap_ != 0 && is_sharded_.load(std::memory_order_relaxed) && !has_shut_pages_)
      close_with_gaps(pages.first(count));
    apply(range);
    for (const Page page : range)
      invariant(opening(page) <= allowed(page), "no page is reopened further than it may be");
    pages = pages.subspan(count);
  }
}

void AddressSpace::close_with_gaps(std::span<const Page> pages) {
  for (std::size_t first = 0, last = 0; first < pages.size(); first = ++last) {
    std::size_t calls_saved = 0;
    for (; last + 1 < pages.size(); ++last) {
      const PageRun gap = run_between(pages[last] + 1, pages[last + 1]);
      std::size_t open = 0;
      for (const Page page : gap) open += opening(page) != Access::none ? 1 : 0;
      if (open > widest_open_gap_) break;
      calls_saved += open != 0 ? 1 : 0;
    }
    if (calls_saved != 0) close_now(run_between(pages[first], pages[last] + 1));
  }
}

// Pages that userfaultfd has mapped count as written, even if they are read-only. The kernel
// interrupts the other cores once for each page table from which it removes such pages.
void AddressSpace::close_now(PageRun run) {
  if (multiedge::virtual_time::is_on() && protection_->unmaps()) {
    for (std::size_t last = SIZE_MAX; const Page page : run) {
      const std::size_t table = (index(page) << shift_) / page_table_bytes;
      if (opening(page) == Access::none || table == last) continue;
      if (std::exchange(last, table) != SIZE_MAX) multiedge::virtual_time::charge_shootdown();
    }
  }
  for_extents(run, [&](Extent extent) {
    multiedge::virtual_time::charge_shootdown();
    protection_->close(extent);
  });
  record(run, Access::none);
}

void AddressSpace::set_ceiling(PageRun run, Limiter limiter, Access ceiling) {
  const Lock lock(*this, run);
  for (const Page page : run) {
    lowered_[page][static_cast<int>(limiter)] =
        static_cast<int>(Access::write) - static_cast<int>(ceiling);
  }
  if (is_protected()) return apply(run);
  if (limiter != Limiter::program) return;
  limited_while_open_ = true;
  limit_open_view(run, ceiling);
}

void AddressSpace::limit_open_view(PageRun run, Access ceiling) {
  const int reading = PROT_READ | (executable_ ? PROT_EXEC : 0);
  const int protection =
      ceiling == Access::none ? PROT_NONE : reading | (ceiling == Access::write ? PROT_WRITE : 0);
  for_extents(run, [&](Extent extent) {
    if (mprotect(extent.view.data(), extent.view.size(), protection) != 0)
      fail_errno("cannot protect the program's memory (see vm.max_map_count)");
  });
}

void AddressSpace::apply(PageRun run) {
  for (Page first = run.begin(); first != run.end();) {
    if (runs_ + 2 > protection_->max_runs()) close_everything();
    const Access from = opening(first);
    const Access to = allowed(first);
    if (from == to) {
      ++first;
      continue;
    }
    // One call closes pages whatever their opening; to open them, it must be the same for all.
    Page end = first + 1;
    for (Page page = end; page != run.end() && allowed(page) == to; ++page) {
      if (to != Access::none && opening(page) != from) break;
      if (opening(page) != to) end = page + 1;
    }
    const PageRun part{first, static_cast<std::uint32_t>(end - first)};
    first = end;
    if (to == Access::none) {
      close_now(part);
      continue;
    }
    for_extents(part, [&](Extent extent) {
      if (to < from) multiedge::virtual_time::charge_shootdown();
      protection_->change(extent, from, to);
    });
    record(part, to);
  }
}

void AddressSpace::record(PageRun run, Access opening) {
  const auto store = [&] {
    for (const Page page : run) openings_[page].store(opening, std::memory_order_relaxed);
  };
  if (is_sharded_.load(std::memory_order_relaxed)) return store();
  const auto edges = [&] {
    std::size_t count = 0;
    for (Page page = std::max(run.first, page_at(1)); page <= run.end(); ++page) {
      count += this->opening(page) != this->opening(page + -1) ? 1 : 0;
    }
    return count;
  };
  runs_ -= edges();
  store();
  runs_ += edges();
}

// Closing is always safe: each page is opened again when it next faults.
void AddressSpace::close_everything() {
  for_extents({Page{}, static_cast<std::uint32_t>(pages())},
              [&](Extent extent) { protection_->close(extent); });
  openings_.clear();
  runs_ = 0;
}

void AddressSpace::populate(PageRun run) {
  RunJoiner fresh([this](PageRun part) { protection_->populate(data(part), true); });
  RunJoiner used([this](PageRun part) { protection_->populate(data(part), false); });
  for (const Page page : run) {
    const Backing backing = backing_[page].load(std::memory_order_relaxed);
    if (backing == Backing::in_runtime_view) continue;
    backing_[page].store(Backing::in_runtime_view, std::memory_order_relaxed);
    backing == Backing::none&& opening(page) == Access::none ? fresh.add(page) : used.add(page);
  }
}

void AddressSpace::apply_diff(Page page, ConstBytes diff, bool exclusive) {
  diff::apply(diff, data({page, 1}).data(), exclusive);
}

void AddressSpace::install(PageRun run, ConstBytes bytes, Access access) {
  const auto is_fresh = [&](Page page) {
    return backing_[page].load(std::memory_order_relaxed) == Backing::none;
  };
  for (Page first = run.begin(), end = first; first != run.end(); first = end) {
    const bool fresh = is_fresh(first);
    while (end != run.end() && is_fresh(end) == fresh) ++end;
    const PageRun part{first, static_cast<std::uint32_t>(end - first)};
    const Bytes target = data(part);
    const ConstBytes source =
        bytes.empty() ? bytes : bytes.subspan((first - run.first) << shift_, target.size());
    const std::size_t filled = fresh ? install_fresh(part, source, access) : 0;
    if (filled == target.size()) continue;
    // The program may be writing what has been filled already.
    const Bytes rest = target.subspan(filled);
    populate(part);
    source.empty() ? std::memset(rest.data(), 0, rest.size())
                   : std::memcpy(rest.data(), &source[filled], rest.size());
    if (access != Access::none) set_access(part, access);
  }
}

std::size_t AddressSpace::install_fresh(PageRun run, ConstBytes bytes, Access access) {
  static constexpr std::array<std::byte, multiedge::max_message_bytes> zeros{};
  const std::size_t size = data(run).size();
  if (bytes.empty() && size <= zeros.size()) bytes = std::span(zeros).first(size);
  // The last block of any statics may reach past the program's view of them.
  Extent part{};
  for_extents(run, [&](Extent extent) { part = extent; });
  if (!cheap_pages_ || access == Access::none || bytes.empty() || part.view.size() != size)
    return 0;
  const Lock lock(*this, run);
  for (const Page page : run) {
    if (lowest_ceiling(page) != Access::write) return 0;
  }
  const std::size_t filled = protection_->fill(part, bytes, access);
  if (filled != size) return filled;
  for (const Page page : run) backing_[page].store(Backing::in_file, std::memory_order_relaxed);
  note_access(run, access);
  record(run, access);
  return size;
}

void AddressSpace::discard(PageRun run) {
  while (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                   static_cast<off_t>(index(run.first) << shift_),
                   static_cast<off_t>(data(run).size())) != 0) {
    if (errno != EINTR) fail_errno("cannot give back freed shared memory");
  }
  for (const Page page : run) {
    if (backing_[page].load(std::memory_order_relaxed) != Backing::none)
      backing_[page].store(Backing::none, std::memory_order_relaxed);
  }
}

std::optional<ProgramView::Place> AddressSpace::locate(std::uintptr_t address) const {
  const Extent* const extent = extents_.find(reinterpret_cast<void*>(address));
  if (extent == nullptr) return std::nullopt;
  const std::size_t offset = extent->file_offset + (address - Extents::start_of(*extent));
  return Place{page_at(offset >> shift_), static_cast<std::uint32_t>(offset & (page_bytes() - 1))};
}

std::uintptr_t AddressSpace::address_of(Page page) const {
  std::uintptr_t address = 0;
  for_extents({page, 1}, [&](Extent extent) { address = Extents::start_of(extent); });
  return address;
}

std::uint64_t AddressSpace::load(std::uintptr_t address, std::size_t bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), bytes);
  return value;
}

void AddressSpace::store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, bytes);
}

std::uint64_t AddressSpace::perform(std::uintptr_t address, const AtomicOperation& operation) {
  return operation.run_on(reinterpret_cast<void*>(address));
}

std::optional<Page> AddressSpace::page_of(const volatile void* address) const {
  const std::optional<Place> place = locate(reinterpret_cast<std::uintptr_t>(address));
  return place ? std::optional(place->page) : std::nullopt;
}

std::optional<PageRun> AddressSpace::pages_of(const void* address, std::size_t bytes) const {
  const Extent* const extent = extents_.find(address);
  if (extent == nullptr) return std::nullopt;
  const std::size_t offset = static_cast<const std::byte*>(address) - extent->view.data();
  if (bytes > extent->view.size() - offset) return std::nullopt;
  return pages_at(extent->file_offset + offset, bytes);
}

PageRun AddressSpace::pages_at(std::size_t file_offset, std::size_t bytes) const {
  const std::size_t first = file_offset >> shift_;
  const std::size_t end = bytes == 0 ? first : ((file_offset + bytes - 1) >> shift_) + 1;
  return {page_at(first), static_cast<std::uint32_t>(end - first)};
}

std::size_t AddressSpace::resident_bytes() const {
  struct stat status{};
  if (fstat(file_.get(), &status) != 0) fail_errno("fstat of shared memory");
  return static_cast<std::size_t>(status.st_blocks) * 512;
}

PageRun AddressSpace::next_touched(Page from) {
  const off_t begin = lseek(file_.get(), static_cast<off_t>(index(from) << shift_), SEEK_DATA);
  if (begin < 0 && errno == ENXIO) return {from, 0};
  const off_t end = begin < 0 ? begin : lseek(file_.get(), begin, SEEK_HOLE);
  if (end < 0) fail_errno("lseek in shared memory");
  const PageRun run = pages_at(begin, end - begin);
  for (const Page page : run) backing_[page].store(Backing::in_file, std::memory_order_relaxed);
  return run;
}

void AddressSpace::protect() {
  const std::scoped_lock lock(whole_mutex_);
  protected_.store(true, std::memory_order_release);
  for_extents({Page{}, static_cast<std::uint32_t>(pages())},
              [&](Extent extent) { protection_->adopt(extent); });
  // Only now, or another thread could write to a read-only page in between. A back end that itself
  // works by `mprotect` has just replaced these protections.
  if (limited_while_open_ && protection_->signal() != SIGSEGV)
    limit_open_view({Page{}, static_cast<std::uint32_t>(pages())}, Access::write);
  is_sharded_.store(protection_->max_runs() == std::numeric_limits<std::size_t>::max(),
                    std::memory_order_release);
}

void AddressSpace::shut(PageRun run) {
  has_shut_pages_ = true;
  const Lock lock(*this, run);
  for_extents(run, [&](Extent extent) { protection_->close(extent); });
}

void AddressSpace::reopen(PageRun run) {
  has_shut_pages_ = false;
  const Lock lock(*this, run);
  for (Page first = run.begin(), end = first; first != run.end(); first = end) {
    const Access access = opening(first);
    while (end != run.end() && opening(end) == access) ++end;
    if (access == Access::none) continue;
    for_extents({first, static_cast<std::uint32_t>(end - first)},
                [&](Extent extent) { protection_->change(extent, Access::none, access); });
  }
}

Access AddressSpace::refresh(Page page) {
  const Lock lock(*this, {page, 1});
  if (opening(page) != allowed(page)) {
    apply({page, 1});
  } else if (opening(page) != Access::none) {
    for_extents({page, 1}, [&](Extent extent) { protection_->refresh(extent, opening(page)); });
  }
  return opening(page);
}

}  // namespace edgedsm
