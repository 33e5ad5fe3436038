#include "pools.hpp"

#include <fmt/core.h>

#include <new>

namespace radiosity {
namespace {

constexpr std::size_t elements_in_a_batch = 64;
constexpr std::size_t interactions_in_a_batch = 512;
constexpr double most_elements = 4e6;

double most_descendants(double area, double least_area) {
  return area > least_area ? 4 * (1 + most_descendants(area / 4, least_area)) : 0;
}

}  // namespace

void ElementPool::plant(std::span<const Patch> patches, double least_area, int workers) {
  double capacity = 0;
  for (const Patch& patch : patches) {
    capacity += 1 + most_descendants(patch.triangle.area(), least_area);
  }
  if (capacity > most_elements) {
    throw splash::InputError(fmt::format(
        "-ae {} allows {:.0f} elements in this scene, and the limit is {:.0f}: raise it",
        least_area, capacity, most_elements));
  }
  // Each worker may end with a batch that it has hardly used.
  elements_ = edgedsm::allocate<Element>(
      static_cast<std::size_t>(capacity) + workers * elements_in_a_batch, "elements");
  for (const Patch& patch : patches) {
    new (&elements_[taken_]) Element{.triangle = patch.triangle,
                                     .normal = patch.plane.normal,
                                     .area = patch.triangle.area(),
                                     .patch = static_cast<int>(taken_),
                                     .parent = nullptr,
                                     .radiosity = patch.emission};
    ++taken_;
  }
}

std::span<Element> ElementPool::take_batch() {
  const edgedsm::Guard guard(lock_);
  taken_ += elements_in_a_batch;
  return {elements_ + taken_ - elements_in_a_batch, elements_in_a_batch};
}

InteractionPool::Batch InteractionPool::take_batch() {
  auto* room = edgedsm::allocate<Interaction>(interactions_in_a_batch, "interactions");
  const edgedsm::Guard guard(lock_);
  taken_ += interactions_in_a_batch;
  return {{room, interactions_in_a_batch}, over_limit()};
}

}  // namespace radiosity
