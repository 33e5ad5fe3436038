// Takes records off the front of a node's post.
#pragma once

#include <cstring>
#include <stdexcept>
#include <string_view>

namespace edgedsm::command {

inline std::string_view take_bytes(std::string_view& post, std::size_t count) {
  if (post.size() < count) throw std::runtime_error("a node's post is cut short");
  const std::string_view taken = post.substr(0, count);
  post.remove_prefix(count);
  return taken;
}

template <class Record>
Record take_record(std::string_view& post) {
  Record record{};
  std::memcpy(static_cast<void*>(&record), take_bytes(post, sizeof record).data(), sizeof record);
  return record;
}

}  // namespace edgedsm::command
