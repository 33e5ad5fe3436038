// Node 0's own mapping of a file, of which the program has a copy in shared memory.
#pragma once

#include <sys/stat.h>

#include <memory>

#include "edgedsm/protocol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// It keeps no descriptor: closing one would drop the program's locks on the file. Offsets count
/// from the start of the mapping, and a `copy` is the program's whole pages from there on.
class MappedFile {
 public:
  /// Null, with `errno` set, if the kernel refuses to map it.
  static std::shared_ptr<MappedFile> open(int descriptor, off_t start, std::size_t bytes,
                                          bool shared);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  bool is(const struct stat& file) const {
    return file.st_dev == status_.st_dev && file.st_ino == status_.st_ino;
  }
  const struct stat& status() const { return status_; }
  std::size_t start() const { return start_; }
  bool takes_writes() const { return twin_ != nullptr; }

  /// These give false, with `errno` set, if the kernel refuses.
  bool may_write();
  bool grow_to(std::size_t bytes);
  bool punch_hole(std::size_t offset, std::size_t bytes);
  bool sync(std::size_t offset, std::size_t bytes, int flags);

  /// From now on `store` works. Each copy must be up to date, and then be loaded once more.
  void take_writes();
  /// Gives a copy the bytes that have changed in the file, and leaves the program's own changes. If
  /// the file takes no writes, the copy becomes equal to it.
  void load(std::size_t offset, Bytes copy, bool copy_is_zeros = false);
  /// Gives the file the bytes that the program has changed.
  void store(std::size_t offset, ConstBytes copy);

  bool has_shrunk();
  /// Whether the file's size or time is not what it was at the last call.
  bool note_status(const struct stat& now);

 private:
  MappedFile(Bytes view, std::size_t start, const struct stat& status)
      : view_(view), start_(start), status_(status) {}

  /// How much of the mapping the file reaches into, in whole pages.
  std::size_t measure();

  Bytes view_;
  /// The bytes on which the file and the copy last agreed, which tell whose a change is.
  std::byte* twin_ = nullptr;
  std::size_t start_;
  struct stat status_;
  std::size_t backed_bytes_ = 0;
  /// Beyond this, the copy has only ever been given zeros.
  std::size_t most_backed_bytes_ = 0;
};

inline constexpr std::size_t mapping_unit = 4096;
bool is_zeros(const std::byte* unit);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
