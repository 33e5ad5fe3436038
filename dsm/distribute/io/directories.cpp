// Reading a directory. A `DIR*` is node 0's, and so are the entries that the C library returns.
#include <dirent.h>

#include <cstring>
#include <map>
#include <mutex>

#include "edgedsm/edgedsm.h"
#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

/// On node 0: for each open directory, the shared copy of its latest entry.
class Entries {
 public:
  dirent* of(DIR* directory) {
    if (dirent* const known = take(directory)) return keep(directory, known);
    return keep(directory, static_cast<dirent*>(edsm_malloc(sizeof(dirent))));
  }
  dirent* take(DIR* directory) {
    const std::scoped_lock lock(mutex_);
    const auto known = entries_.extract(directory);
    return known ? known.mapped() : nullptr;
  }

 private:
  dirent* keep(DIR* directory, dirent* entry) {
    const std::scoped_lock lock(mutex_);
    return entries_[directory] = entry;
  }

  std::mutex mutex_;
  std::map<DIR*, dirent*> entries_;
};

Entries& entries() {
  static auto& all = *new Entries;  // exit handlers may need it
  return all;
}

}  // namespace

EDGEDSM_STAND_IN(readdir) {
  auto* const directory = reinterpret_cast<DIR*>(given[0]);
  if (!must_carry()) return reinterpret_cast<Register>(EDGEDSM_NEXT(readdir)(directory));
  dirent* copy = nullptr;
  on_node_zero([&] {
    if (const dirent* const entry = EDGEDSM_NEXT(readdir)(directory)) {
      copy = entries().of(directory);
      std::memcpy(copy, entry, offsetof(dirent, d_name) + std::strlen(entry->d_name) + 1);
    }
  });
  return reinterpret_cast<Register>(copy);
}
static_assert(sizeof(dirent) == sizeof(dirent64));
EDGEDSM_STAND_IN(readdir64) { return body_of_readdir(given); }

EDGEDSM_STAND_IN(closedir) {
  auto* const directory = reinterpret_cast<DIR*>(given[0]);
  if (!must_carry()) return EDGEDSM_NEXT(closedir)(directory);
  int result = 0;
  on_node_zero([&] {
    if (dirent* const copy = entries().take(directory)) edsm_free(copy);
    result = EDGEDSM_NEXT(closedir)(directory);
  });
  return result;
}

}  // namespace edgedsm::distribute
