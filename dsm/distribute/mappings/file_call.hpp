// Keeps the copies of mapped files in step with the program's calls on those files.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <cstdio>
#include <span>
#include <string_view>

#include "mappings/table.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Lives around one call of the C library on node 0, on a private stack. Before the call, the file
/// gets what the program has written through its mappings; after it, they get what the file holds.
class FileCall {
 public:
  /// `stream` is null unless the call takes one.
  FileCall(const char* name, std::span<const std::uintptr_t> arguments, FILE* stream) {
    if (MappingTable::has_shared_files()) [[unlikely]]
      begin(name, arguments, stream);
  }
  ~FileCall() {
    if (effect_ != Effect::none) [[unlikely]]
      end();
  }
  FileCall(const FileCall&) = delete;
  FileCall& operator=(const FileCall&) = delete;

  enum class Effect : std::uint8_t {
    none,
    reads,
    writes,
    /// It may take its turn at the file with another process.
    locks,
    /// It may read and write any file, or let another process do so.
    anything,
    /// It may cut a file short that we know only by its name.
    truncates,
  };

 private:
  void begin(std::string_view name, std::span<const std::uintptr_t> arguments, FILE* stream);
  void describe(std::string_view name, std::span<const std::uintptr_t> arguments);
  void end();
  /// For a stream: whether the call has written to the file.
  bool has_flushed() const;

  Effect effect_ = Effect::none;
  int descriptor_ = -1;
  struct stat file_;
  /// The bytes of the file that the call can touch.
  std::size_t begin_ = 0;
  std::size_t end_ = SIZE_MAX;
  /// Null if the call closes it.
  FILE* stream_ = nullptr;
  off_t position_ = 0;
  std::size_t unwritten_bytes_ = 0;
};

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
