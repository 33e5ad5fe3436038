// A page protection back end: how the program's view is made to fault.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// The runtime refuses a kernel with other pages.
inline constexpr std::size_t system_page_bytes = 4096;

/// Part of the program's view, and where in the memory file it lies.
struct Extent {
  Bytes view;
  std::size_t file_offset;
};

class Protection {
 public:
  virtual ~Protection() = default;
  virtual std::string_view name() const = 0;
  /// The signal that its faults raise.
  virtual int signal() const = 0;
  /// How many runs of unlike access the view may have at once.
  virtual std::size_t max_runs() const = 0;
  /// Takes charge of an extent that is wide open, and closes it.
  virtual void adopt(Extent extent) = 0;
  virtual void close(Extent extent) = 0;
  /// Whether `close` takes the pages out of the kernel's page tables.
  virtual bool unmaps() const { return false; }
  /// `to` is never `none`.
  virtual void change(Extent extent, Access from, Access to) = 0;
  /// Gives a closed extent that has no memory yet these bytes and this access, in one step. Returns
  /// how many bytes from the front it did that for.
  virtual std::size_t fill(Extent /*extent*/, ConstBytes /*bytes*/, Access /*access*/) { return 0; }
  /// Opens the extent again, in case the kernel has unmapped it unasked.
  virtual void refresh(Extent extent, Access access) = 0;
  /// Takes charge of the runtime's view of the file.
  virtual void adopt_runtime_view(Bytes /*view*/) {}
  /// Maps part of that view, and gives it memory where it has none. `is_fresh` says that it
  /// probably has none. This is only a hint: where it fails, the pages come one fault at a time.
  virtual void populate(Bytes view, bool is_fresh) = 0;
};

/// Throws if this kernel or container does not allow it.
std::unique_ptr<Protection> make_uffd_protection(int memory_file);
std::unique_ptr<Protection> make_mprotect_protection(bool executable);

}  // namespace edgedsm
