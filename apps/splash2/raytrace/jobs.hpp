// The work pool: a locked queue of pixel bundles for each worker, from which the others may steal.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "harness.hpp"
#include "settings.hpp"

namespace raytrace {

/// A rectangle of pixels; `right` and `bottom` lie just outside it.
struct Job {
  std::uint16_t left;
  std::uint16_t top;
  std::uint16_t right;
  std::uint16_t bottom;
};

/// Each lies on a page of its own.
class alignas(splash::page_bytes) JobQueue {
 public:
  /// Tiles are dealt round-robin: this cuts up those that fall to `worker`, who calls it.
  void fill(const Settings& settings, int worker, int workers);
  std::optional<Job> take();

 private:
  edgedsm::Lock lock_;
  std::span<const Job> waiting_;
};

}  // namespace raytrace
