// The seam that hides the program's own loads and stores.
#pragma once

#include "edgedsm/protocol.hpp"

namespace edgedsm {

struct AtomicOperation;

/// Memory as the program sees it. Loads and stores may fault, so hold no mutex.
class ProgramView {
 public:
  struct Place {
    Page page;
    std::uint32_t offset;
  };

  /// Who keeps the program from using a page as the protocol would let it.
  enum class Limiter : std::uint8_t { rights, program, use_sample };

  virtual ~ProgramView() = default;

  virtual Bytes heap() const = 0;
  /// Empty for a private address.
  virtual std::optional<Place> locate(std::uintptr_t address) const = 0;
  /// Zero for a page that is in no part of the view.
  virtual std::uintptr_t address_of(Page page) const = 0;
  /// Limits the program's access to the pages, unknown to the protocol. It has
  /// no effect until memory is protected.
  virtual void set_ceiling(PageRun run, Limiter limiter, Access ceiling) = 0;
  /// An object of up to 8 bytes, in the low bytes of the value.
  virtual std::uint64_t load(std::uintptr_t address, std::size_t bytes) = 0;
  virtual void store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) = 0;
  /// With the processor's own instruction. Returns the earlier value.
  virtual std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation) = 0;
};

}  // namespace edgedsm
