#include "linux/memory/address_space.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <stdexcept>
#include <system_error>

#include "coherence/diffs/encoding.hpp"
#include "linux/memory/newer_kernel.hpp"

namespace edgedsm {
namespace {

// Far from the program, the libraries and AddressSanitizer's shadow.
constexpr std::uintptr_t heap_address = 0x2000'0000'0000;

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

}  // namespace

AddressSpace::AddressSpace(const Settings& settings, const ProgramImage& image,
                           std::size_t heap_bytes, bool keep_statics)
    : shift_(std::countr_zero(static_cast<std::size_t>(settings.block))),
      cheap_pages_(settings.lever(settings.cheap_pages)),
      executable_(image.runs_stack),
      file_(memfd_create("edgedsm", MFD_CLOEXEC), "memfd_create"),
      segments_{Extent{image.statics, 0},
                Extent{{reinterpret_cast<std::byte*>(heap_address), heap_bytes},
                       round_up(image.statics.size(), settings.block)}},
      runtime_view_(segments_[1].file_offset + heap_bytes),
      protection_(choose_protection(settings.vm, file_.get(), executable_)),
      access_(pages() + 1),
      backing_(pages()) {
  if (ftruncate(file_.get(), static_cast<off_t>(runtime_view().size())) != 0) {
    throw_errno("cannot size the shared memory file (raise `ulimit -f`)");
  }
  map_view({runtime_view(), 0}, MAP_FIXED);
  if (keep_statics) {
    std::ranges::copy(image.statics.first(image.initialised_bytes), runtime_view().begin());
  }
  if (!image.statics.empty()) map_view(segments_[0], MAP_FIXED);
  map_view(segments_[1], MAP_FIXED_NOREPLACE);
}

AddressSpace::~AddressSpace() { munmap(heap().data(), heap().size()); }

void AddressSpace::map_view(const Extent& segment, int placement) {
  const Bytes view = segment.view;
  const int protection = PROT_READ | PROT_WRITE | (executable_ ? PROT_EXEC : 0);
  if (mmap(view.data(), view.size(), protection, MAP_SHARED | MAP_NORESERVE | placement,
           file_.get(), static_cast<off_t>(segment.file_offset)) == MAP_FAILED) {
    const char* cause = errno == EEXIST ? "is already occupied" : "cannot be mapped";
    throw_errno(fmt::format("the shared range {} to {} {}", static_cast<void*>(view.data()),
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
  for (const Extent& segment : segments_) {
    const std::size_t begin = std::max(index(run.begin()) << shift_, segment.file_offset);
    const std::size_t end =
        std::min(index(run.end()) << shift_, segment.file_offset + segment.view.size());
    if (begin < end)
      visit(Extent{segment.view.subspan(begin - segment.file_offset, end - begin), begin});
  }
}

void AddressSpace::set_access(PageRun run, Access access) {
  for (Page first = run.begin(); first != run.end();) {
    if (runs_ + 2 > protection_->max_runs()) close_everything();
    const Access from = access_[first];
    if (from == access) {
      ++first;
      continue;
    }
    // One call closes pages whatever their access; opening depends on what it was.
    Page end = first + 1;
    for (Page page = end; page != run.end(); ++page) {
      if (access != Access::none && access_[page] != from) break;
      if (access_[page] != access) end = page + 1;
    }
    const PageRun part{first, static_cast<std::uint32_t>(end - first)};
    for_extents(part, [&](Extent extent) {
      access == Access::none ? protection_->close(extent)
                             : protection_->change(extent, from, access);
    });
    record(part, access);
    first = end;
  }
}

void AddressSpace::record(PageRun run, Access access) {
  const auto edges = [&] {
    std::size_t count = 0;
    for (Page page = std::max(run.first, page_at(1)); page <= run.end(); ++page) {
      count += access_[page] != access_[page + -1] ? 1 : 0;
    }
    return count;
  };
  runs_ -= edges();
  std::fill_n(&access_[run.first], run.count, access);
  runs_ += edges();
}

// Closing is always safe: the protocol opens each page again when it next faults.
void AddressSpace::close_everything() {
  for_extents({Page{}, static_cast<std::uint32_t>(pages())},
              [&](Extent extent) { protection_->close(extent); });
  access_.clear();
  runs_ = 0;
}

void AddressSpace::populate(PageRun run) {
  RunJoiner fresh([&](PageRun part) {
    // Only a hint: where it fails, the pages come one fault at a time.
    madvise(data(part).data(), data(part).size(), MADV_POPULATE_WRITE);
  });
  for (const Page page : run) {
    if (backing_[page].exchange(Backing::in_runtime_view, std::memory_order_relaxed) !=
        Backing::in_runtime_view)
      fresh.add(page);
  }
}

void AddressSpace::apply_diff(Page page, ConstBytes diff) {
  diff::apply(diff, data({page, 1}).data(), access_[page] != Access::write);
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
  // The last block of the statics may reach past the program's view of them.
  const Extent& segment =
      segments_[(index(run.first) << shift_) < segments_[1].file_offset ? 0 : 1];
  const std::size_t offset = (index(run.first) << shift_) - segment.file_offset;
  if (!cheap_pages_ || access == Access::none || bytes.empty() ||
      offset + size > segment.view.size())
    return 0;
  const std::size_t filled = protection_->fill({segment.view.subspan(offset, size)}, bytes, access);
  if (filled != size) return filled;
  for (const Page page : run) backing_[page].store(Backing::in_file, std::memory_order_relaxed);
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
  for (const Extent& segment : segments_) {
    const std::size_t offset = address - reinterpret_cast<std::uintptr_t>(segment.view.data());
    if (offset >= segment.view.size()) continue;
    return Place{page_at((segment.file_offset + offset) >> shift_),
                 static_cast<std::uint32_t>(offset & (page_bytes() - 1))};
  }
  return std::nullopt;
}

std::uint64_t AddressSpace::load(std::uintptr_t address, std::size_t bytes) {
  std::uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), bytes);
  return value;
}

void AddressSpace::store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) {
  std::memcpy(reinterpret_cast<void*>(address), &value, bytes);
}

std::optional<Page> AddressSpace::page_of(const volatile void* address) const {
  const std::optional<Place> place = locate(reinterpret_cast<std::uintptr_t>(address));
  return place ? std::optional(place->page) : std::nullopt;
}

std::optional<PageRun> AddressSpace::pages_of(const void* address, std::size_t bytes) const {
  for (const Extent& segment : segments_) {
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(address) -
                               reinterpret_cast<std::uintptr_t>(segment.view.data());
    if (offset < segment.view.size() && bytes <= segment.view.size() - offset) {
      return pages_at(segment.file_offset + offset, bytes);
    }
  }
  return std::nullopt;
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
  protected_.store(true, std::memory_order_release);
  for_extents({Page{}, static_cast<std::uint32_t>(pages())},
              [&](Extent extent) { protection_->adopt(extent); });
}

void AddressSpace::shut(PageRun run) {
  for_extents(run, [&](Extent extent) { protection_->close(extent); });
}

void AddressSpace::reopen(PageRun run) {
  for (Page first = run.begin(), end = first; first != run.end(); first = end) {
    const Access access = access_[first];
    while (end != run.end() && access_[end] == access) ++end;
    if (access == Access::none) continue;
    for_extents({first, static_cast<std::uint32_t>(end - first)},
                [&](Extent extent) { protection_->change(extent, Access::none, access); });
  }
}

void AddressSpace::refresh(Page page) {
  for_extents({page, 1}, [&](Extent extent) { protection_->refresh(extent, access_[page]); });
}

}  // namespace edgedsm
