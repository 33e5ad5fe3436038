// A file of results: refused before the work if it cannot be written, and replaced in one step.
#pragma once

#include <cstdio>
#include <functional>
#include <string>
#include <string_view>

#include "system.hpp"

namespace edgedsm::command {

class OutputFile {
 public:
  /// Throws `std::invalid_argument`, naming `flag`. It leaves the file as it is.
  OutputFile(std::string flag, std::string path);

  /// A device or a pipe is written to, not replaced.
  void write(std::string_view content) const;
  /// The same for what `fill` writes to a stream, which it must leave open.
  void write(const std::function<void(std::FILE*)>& fill) const;
  /// A file without a name, on the same disk if there is one.
  Descriptor scratch() const;

 private:
  std::string complaint(int error) const;

  std::string flag_;
  std::string path_;
  /// Where `path_` leads, through any symbolic links. Empty for a device or a pipe.
  std::string target_;
};

}  // namespace edgedsm::command
