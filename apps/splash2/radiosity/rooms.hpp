// The built-in scenes.
#pragma once

#include <vector>

#include "triangle.hpp"

namespace radiosity {

enum class Scene {
  /// A small room with a lamp, a table and a crate.
  study,
  /// An office with two desks, their chairs and a bookcase.
  room,
  /// Four such offices with no walls between them.
  large_room,
  /// An empty cube whose walls all glow and reflect alike, so that the answer is known.
  box,
};

struct Model {
  std::vector<Patch> patches;
  /// A place from which to look at it.
  Vec3 eye;
  Vec3 looking_at;
};

Model build_model(Scene scene);

}  // namespace radiosity
