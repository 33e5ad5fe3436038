// Shared memory for elements and interactions, which workers take in batches as they refine.
#pragma once

#include <cstddef>
#include <span>

#include "element.hpp"
#include "harness.hpp"

namespace radiosity {

/// One array, with room for every element that could be made. The roots come first.
class alignas(splash::page_bytes) ElementPool {
 public:
  /// Throws if elements as small as `least_area` could be too many.
  void plant(std::span<const Patch> patches, double least_area, int workers);
  /// Room for some families of four.
  std::span<Element> take_batch();
  /// The part of the array that has been handed out, with any gaps. Call it after the run.
  std::span<Element> handed_out() const { return {elements_, taken_}; }

 private:
  edgedsm::Lock lock_;
  Element* elements_ = nullptr;
  std::size_t taken_ = 0;
};

class alignas(splash::page_bytes) InteractionPool {
 public:
  static constexpr std::size_t most_interactions = std::size_t{1} << 25;

  struct Batch {
    std::span<Interaction> room;
    /// The limit has been passed, so the taker must stop refining.
    bool over_limit;
  };
  Batch take_batch();
  /// Call it only while nobody is refining.
  bool over_limit() const { return taken_ > most_interactions; }

 private:
  edgedsm::Lock lock_;
  std::size_t taken_ = 0;
};

}  // namespace radiosity
