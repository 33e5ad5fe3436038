// Tells the launcher what the program's statics and allocations are called.
#pragma once

#include <atomic>
#include <map>

#include "base/program_view.hpp"
#include "base/records/records.hpp"
#include "edgedsm/pages.hpp"
#include "stats/feed_buffer.hpp"
#include "stats/symbols.hpp"

namespace edgedsm {

class MemoryNames {
 public:
  /// On node 0 it names the program's variables.
  MemoryNames(multiedge::Job& job, multiedge::Feed feed, const ProgramView& view,
              std::uintptr_t load_address);

  /// Not from a callback. A block without a name is named after the caller's source line.
  void allocated(const void* block, std::size_t bytes, const char* given);
  /// The same for a block from `malloc`, whose name also has the function.
  void malloced(const void* block, std::size_t bytes);
  /// Not from a callback. Tells the caller's source line, the first time for each object.
  /// Finding the line may cost a miss: the unwinder reads a pointer among a C++ program's statics.
  void used(std::uintptr_t object);
  /// Whether a symbol or an allocation names it.
  bool has_name(std::uintptr_t object) const;
  /// Memory that is used again keeps the name that it has now.
  void end_timed_part();
  /// The sharing profile's other records go the same way.
  FeedBuffer& feed() { return feed_; }

 private:
  void name(SharingRecord record, std::string_view text);

  /// The starts of the heap and of the variables, by their ends.
  std::map<std::uintptr_t, std::uintptr_t> named_ranges_;
  FeedBuffer feed_;
  /// Hashes of small blocks that have been named lately, by their address.
  std::array<std::atomic<std::size_t>, 4096> named_{};
  Symbols symbols_;
  /// By a hash of the address. An object that another has pushed out is only told of again.
  LazyArray<std::atomic<std::uintptr_t>> told_{std::size_t{1} << 20};
};

}  // namespace edgedsm
