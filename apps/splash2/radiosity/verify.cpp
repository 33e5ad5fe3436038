#include "verify.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "form_factor.hpp"

namespace radiosity {
namespace {

/// Sums taken in another order agree to this share.
constexpr double rounding = 1e-11;

bool nearly_equal(const Colour& one, const Colour& other) {
  return length(one - other) <= rounding * length(other);
}

bool passes_through(const Patch& surface, const Vec3& from, const Vec3& to) {
  const double from_height = surface.plane.height_of(from);
  const double to_height = surface.plane.height_of(to);
  if (std::min(from_height, to_height) >= -plane_thickness ||
      std::max(from_height, to_height) <= plane_thickness) {
    return false;
  }
  const Vec3 weights =
      surface.triangle.weights_of(from + (to - from) * (from_height / (from_height - to_height)));
  return std::min({weights[0], weights[1], weights[2]}) >= -1e-9;
}

/// The light arriving at an element, from its sources as they are and as they were.
struct Arriving {
  Colour now;
  Colour before;
};

class Checker {
 public:
  Checker(const Shared& solution, std::span<const Patch> surfaces)
      : solution_(solution), surfaces_(surfaces) {
    for (const WorkerReport& report : solution.reports) {
      elements_made_ += report.elements_made;
      interactions_made_ += report.interactions_made;
    }
    constexpr std::int64_t affordable_interaction_surface_pairs = 20'000'000;
    constexpr std::int64_t interactions_a_page = splash::page_bytes / sizeof(Interaction);
    const std::int64_t pairs = interactions_made_ * std::ssize(surfaces);
    stride_ = std::min(1 + pairs / affordable_interaction_surface_pairs, interactions_a_page / 2);
  }

  int run() {
    for (const Element& root : solution_.roots) check_patch(root);
    const bool complete = elements_ == elements_made_ + std::ssize(solution_.roots) &&
                          interactions_ == interactions_made_;
    // One more iteration would change the energy by the residual, and the last changed it by at
    // most -en. The factor allows for changes of opposite sign, which cancel in the energy.
    const double residual = residual_ / energy_;
    const double limit = 2 * solution_.parameters.energy_tolerance + rounding;
    return splash::verdict(
        complete && wrong_elements_ + wrong_interactions_ + wrong_samples_ + wrong_patches_ == 0 &&
            residual <= limit,
        fmt::format("Residual of the radiosity equation: {:.2e} of the energy (limit {:.2e})\n"
                    "Wrong: {} of {} elements, {} of {} interactions, {} of {} visibilities by "
                    "brute force, {} of {} patches' corners{}",
                    residual, limit, wrong_elements_, elements_, wrong_interactions_, interactions_,
                    wrong_samples_, samples_, wrong_patches_, solution_.roots.size(),
                    complete ? "" : "\nThe workers made more or fewer than were found"));
  }

 private:
  void check_patch(const Element& root) {
    // Averaging at the corners moves light about, but neither makes nor loses any.
    const Colour corner_power = check_tree(root, {});
    wrong_patches_ += !nearly_equal(corner_power, root.radiosity * root.area);
  }

  /// Returns the power of the tree's leaves, by their corners' radiosity.
  Colour check_tree(const Element& element, Arriving arriving) {
    ++elements_;
    add_own_light(element, arriving);
    Colour expected{};
    Colour corner_power{};
    for (const Element& child : element.quarters()) {
      corner_power += check_tree(child, arriving);
      expected += child.radiosity * 0.25;
    }
    if (element.children == nullptr) {
      const Patch& patch = solution_.bsp.patches[element.patch];
      expected = patch.emission + patch.reflectance * arriving.before;
      const Colour excess = patch.emission + patch.reflectance * arriving.now - element.radiosity;
      residual_ += element.area * brightness(magnitudes(excess));
      energy_ += element.area * brightness(element.radiosity);
      for (const Colour& corner : element.corner_radiosity) {
        corner_power += corner * (element.area / 3);
      }
    }
    wrong_elements_ += !nearly_equal(element.radiosity, expected) || element.fresh.size != 0;
    return corner_power;
  }

  void add_own_light(const Element& element, Arriving& arriving) {
    // Bounded by the count, since a stale page could close the list into a loop.
    const Interaction* each = element.interactions.first;
    for (int left = element.interactions.size; left > 0 && each != nullptr; --left) {
      check_interaction(element, *each);
      const double share = double{each->form_factor} * each->visibility;
      arriving.now += each->source->radiosity * share;
      arriving.before += each->source->previous * share;
      each = each->next;
    }
  }

  void check_interaction(const Element& receiver, const Interaction& interaction) {
    const Element& source = *interaction.source;
    const FormFactor factor = form_factor(receiver, source);
    wrong_interactions_ += factor.mean != interaction.form_factor ||
                           factor.spread != interaction.error || interaction.visibility < 0;
    if (interactions_++ % stride_ != 0) return;
    const auto blocked = [&](const Vec3& from, const Vec3& to) {
      return std::any_of(surfaces_.begin(), surfaces_.end(),
                         [&](const Patch& surface) { return passes_through(surface, from, to); });
    };
    ++samples_;
    wrong_samples_ += visibility(receiver, source, blocked) != interaction.visibility;
  }

  const Shared& solution_;
  std::span<const Patch> surfaces_;
  std::int64_t elements_made_ = 0;
  std::int64_t interactions_made_ = 0;
  std::int64_t stride_;

  std::int64_t elements_ = 0;
  std::int64_t interactions_ = 0;
  std::int64_t samples_ = 0;
  std::int64_t wrong_elements_ = 0;
  std::int64_t wrong_interactions_ = 0;
  std::int64_t wrong_samples_ = 0;
  std::int64_t wrong_patches_ = 0;
  double residual_ = 0;
  double energy_ = 0;
};

}  // namespace

int verify(const Shared& solution, std::span<const Patch> surfaces) {
  return Checker(solution, surfaces).run();
}

}  // namespace radiosity
