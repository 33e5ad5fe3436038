// The hierarchy: each patch is the root of a tree of elements, and interactions join elements.
#pragma once

#include <span>

#include "triangle.hpp"

namespace radiosity {

struct Element;

/// Light that travels from `source` to the element in whose list this is.
struct Interaction {
  Interaction* next;
  Element* source;
  float form_factor;
  /// How much the form factor varies over the receiver.
  float error;
  /// The share of rays that get through; negative until they have been cast.
  float visibility;
};

struct InteractionList {
  Interaction* first = nullptr;
  int size = 0;

  void push(Interaction* interaction) {
    interaction->next = first;
    first = interaction;
    ++size;
  }
  Interaction* pop() {
    Interaction* interaction = first;
    first = interaction->next;
    --size;
    return interaction;
  }
};

struct Element {
  // Fixed when the element is made.
  Triangle triangle;
  Vec3 normal;
  double area;
  int patch;
  Element* parent;

  // Guarded by the element's lock.
  /// Four in a row, or null. Any worker may add them while interactions are being refined.
  Element* children = nullptr;
  /// Tasks that must finish before its work can go on. It is set before they are spawned.
  int unfinished_tasks = 0;

  // These belong to whichever task is working on the element.
  InteractionList interactions;
  /// Interactions whose visibility is not yet known, or not yet judged.
  InteractionList fresh;
  /// Light arriving through the element's own interactions; once pushed down, its ancestors' too.
  Colour irradiance{};

  // Any worker may read `radiosity` while gathering. It changes only in the phase that follows.
  Colour radiosity{};
  /// What `radiosity` was one iteration earlier.
  Colour previous{};
  /// For smooth shading. Only leaves have it, and only at the end.
  std::array<Colour, 3> corner_radiosity{};

  std::span<Element> quarters() const { return {children, children != nullptr ? 4U : 0U}; }
};

inline double brightness(const Colour& colour) { return (colour[0] + colour[1] + colour[2]) / 3; }

/// Visits an element, then its descendants. Nobody may be adding any.
template <class Node, class Visit>
void for_each_element(Node& root, Visit&& visit) {
  visit(root);
  for (Node& child : root.quarters()) for_each_element(child, visit);
}

}  // namespace radiosity
