// Protection by mprotect, which works everywhere but spends a mapping on each run of pages.
#include <sys/mman.h>

#include <csignal>
#include <fstream>

#include "base/failure.hpp"
#include "linux/memory/newer_kernel.hpp"
#include "linux/memory/protection.hpp"

namespace edgedsm {
namespace {

class Mprotect final : public Protection {
 public:
  explicit Mprotect(bool executable) : readable_(executable ? PROT_READ | PROT_EXEC : PROT_READ) {
    std::ifstream("/proc/sys/vm/max_map_count") >> max_map_count_;
  }

  std::string_view name() const override { return "mprotect"; }
  int signal() const override { return SIGSEGV; }
  // The rest is left for the program's own mappings, libraries and thread stacks.
  std::size_t max_runs() const override { return max_map_count_ / 4 * 3; }

  void adopt(Extent extent) override { close(extent); }
  void close(Extent extent) override { protect(extent, PROT_NONE); }
  void change(Extent extent, Access /*from*/, Access to) override {
    invariant(to != Access::none, "pages are closed by `close`, and not by `change`");
    protect(extent, to == Access::write ? readable_ | PROT_WRITE : readable_);
  }
  void refresh(Extent /*extent*/, Access /*access*/) override {}
  void populate(Bytes view, bool /*is_fresh*/) override {
    madvise(view.data(), view.size(), MADV_POPULATE_WRITE);
  }

 private:
  static void protect(Extent extent, int protection) {
    if (mprotect(extent.view.data(), extent.view.size(), protection) != 0) {
      fail_errno("mprotect (raise vm.max_map_count, or use --vm uffd)");
    }
  }

  int readable_;
  std::size_t max_map_count_ = 65530;
};

}  // namespace

std::unique_ptr<Protection> make_mprotect_protection(bool executable) {
  return std::make_unique<Mprotect>(executable);
}

}  // namespace edgedsm
