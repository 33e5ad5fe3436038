// Gives every node's plain value to every node, over the launcher and not over the links.
#pragma once

#include <cstring>
#include <stdexcept>
#include <type_traits>
#include <vector>

#include "multiedge/job.hpp"

namespace bench {

template <class Value>
  requires std::is_trivially_copyable_v<Value>
std::vector<Value> gather(multiedge::Job& job, const Value& mine) {
  std::vector<Value> all;
  for (const auto& share : job.exchange({reinterpret_cast<const char*>(&mine), sizeof mine})) {
    if (share.size() != sizeof(Value)) throw std::runtime_error("the nodes are out of step");
    std::memcpy(&all.emplace_back(), share.data(), sizeof(Value));
  }
  return all;
}

}  // namespace bench
