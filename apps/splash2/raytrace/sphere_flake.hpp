// The built-in scene, which stands in for Balls: a mirrored sphere bears nine of a third its size,
// and so on. It is produced as the text of two input files.
#pragma once

#include <string>

namespace raytrace {

/// `stem` names the scene's .geo and .rl files.
std::string sphere_flake_env(const std::string& stem, int pixels_a_side);
/// With four generations of children, 7381 spheres and the floor.
std::string sphere_flake_geo(int generations);

}  // namespace raytrace
