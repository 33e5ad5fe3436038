// The rewriter for AArch64 as a filter, so that any host can test it with a cross compiler.
#include <cstdio>

#include "cc/expander.hpp"
#include "cc/toolchain/assembly.hpp"

int main() {
  using namespace edgedsm;
  const std::string source = command::read_file("/dev/stdin");
  std::fputs(toolchain::rewrite(source, *toolchain::aarch64_dialect(source)).c_str(), stdout);
}
