// `posix_spawn`. Children are node 0's, and so is what the C library allocates for their actions.
#include <spawn.h>
#include <unistd.h>

#include <optional>
#include <string>
#include <vector>

#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

/// A private copy of an array of strings that ends with null.
class PrivateWords {
 public:
  explicit PrivateWords(char* const* words) {
    for (; words != nullptr && *words != nullptr; ++words) texts_.emplace_back(*words);
    for (std::string& text : texts_) pointers_.push_back(text.data());
    pointers_.push_back(nullptr);
  }
  char* const* get() const { return pointers_.data(); }

 private:
  std::vector<std::string> texts_;
  std::vector<char*> pointers_;
};

/// The C library blocks every signal during the call, so nothing in it may touch shared memory.
int spawn(decltype(&posix_spawn) function, pid_t* child, const char* path,
          const posix_spawn_file_actions_t* actions, const posix_spawnattr_t* attributes,
          char* const* arguments, char* const* environment) {
  if (!must_carry()) return function(child, path, actions, attributes, arguments, environment);
  const bool inherits = environment == environ;
  if (this_node.number != 0) {
    require_everywhere("posix_spawn", path);
    for (char* const* words : {arguments, inherits ? nullptr : environment}) {
      require_everywhere("posix_spawn", static_cast<const void*>(words));
      for (; words != nullptr && *words != nullptr; ++words)
        require_everywhere("posix_spawn", *words);
    }
  }
  int error = 0;
  on_node_zero([&] {
    const auto own_actions = actions != nullptr ? *actions : posix_spawn_file_actions_t{};
    const auto own_attributes = attributes != nullptr ? *attributes : posix_spawnattr_t{};
    pid_t own_child = 0;
    error = function(&own_child, std::string(path).c_str(), &own_actions, &own_attributes,
                     PrivateWords(arguments).get(),
                     PrivateWords(inherits ? environ : environment).get());
    if (error == 0 && child != nullptr) *child = own_child;
  });
  return error;
}

}  // namespace

ON_NODE_ZERO(posix_spawn_file_actions_addopen, kept, value, text)
ON_NODE_ZERO(posix_spawn_file_actions_addclose, kept)
ON_NODE_ZERO(posix_spawn_file_actions_addclosefrom_np, kept)
ON_NODE_ZERO(posix_spawn_file_actions_adddup2, kept)
ON_NODE_ZERO(posix_spawn_file_actions_addchdir_np, kept, text)
ON_NODE_ZERO(posix_spawn_file_actions_addfchdir_np, kept)
ON_NODE_ZERO(posix_spawn_file_actions_destroy, kept)

}  // namespace edgedsm::distribute

extern "C" {

int posix_spawn(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const* arguments,
                char* const* environment) {
  return edgedsm::distribute::spawn(EDGEDSM_NEXT(posix_spawn), child, path, actions, attributes,
                                    arguments, environment);
}
int posix_spawnp(pid_t* child, const char* file, const posix_spawn_file_actions_t* actions,
                 const posix_spawnattr_t* attributes, char* const* arguments,
                 char* const* environment) {
  return edgedsm::distribute::spawn(EDGEDSM_NEXT(posix_spawnp), child, file, actions, attributes,
                                    arguments, environment);
}

}  // extern "C"
