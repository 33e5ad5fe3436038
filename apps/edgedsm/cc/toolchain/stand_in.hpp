// What our assembler and linker have in common. GCC finds them by -B, and each runs the real one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cc/tool.hpp"

namespace edgedsm::toolchain {

using Words = std::vector<std::string>;

/// The tool that the calling compiler would have run in our place.
command::Tool real_tool(const std::string& name);

/// Runs the tool, and throws unless it succeeds.
std::string output_of(command::Tool tool);

/// A file in the `lib` folder of this build tree or installation.
std::string own_library(std::string_view name);

/// A temporary file, for as long as the object lives.
class ScratchFile {
 public:
  ScratchFile();
  ~ScratchFile();
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Calls `body` with the arguments, those in @files included, and reports what it throws.
int run_main(int argc, char** argv, int (*body)(const Words&));

}  // namespace edgedsm::toolchain
