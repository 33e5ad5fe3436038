// The program's mappings that are more than plain shared memory. Node 0 keeps the table.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <vector>

#include "core/core.hpp"
#include "mappings/mapped_file.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// A run of pages from one call of `mmap`.
struct Piece {
  enum class Kind : std::uint8_t {
    private_file,
    shared_file,
    shared_anonymous,
    /// In a job of one node: the kernel's own mapping of a file, laid over shared memory.
    overlay,
  };

  Kind kind;
  Bytes range;
  std::shared_ptr<MappedFile> file{};
  /// In the `MappedFile`.
  std::size_t offset = 0;
  /// How many of the program's mappings these pages serve as.
  int users = 1;

  /// The part that holds these bytes of the file, in whole pages. It may be empty.
  Piece part_for(std::size_t begin, std::size_t end) const;
  std::size_t begin_in_file() const { return file->start() + offset; }
  void load(bool copy_is_zeros = false) const;
  /// Does nothing unless the file takes writes.
  void store() const;
};

class MappingTable {
 public:
  /// Calls `step(table)` on a private stack. Until `begin_use`, it stays on the caller's node,
  /// whose table is as empty as node 0's.
  static void visit(const auto& step) {
    const auto locked = [&] {
      const Running running(Running::runtime);
      MappingTable& table = own();
      const std::scoped_lock lock(table.mutex_);
      step(table);
    };
    is_in_use() && in_program() ? on_node_zero(locked) : on_private_stack(locked);
  }
  /// Before the first `add`.
  static void begin_use();
  /// On node 0: whether any call on a file may concern the table.
  static bool has_shared_files() { return shared_files != 0; }

  void add(const Piece& piece);
  void erase(const Piece& piece);
  /// Cuts the pieces at both ends of the range, and gives those within it.
  std::vector<Piece*> pieces_in(Bytes range);
  std::vector<Piece*> shared_file_pieces();

 private:
  static bool is_in_use();
  static MappingTable& own();
  void cut_at(std::byte* address);

  static inline constinit std::atomic<std::size_t> shared_files{0};
  std::mutex mutex_;
  std::map<std::byte*, Piece> pieces_;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
