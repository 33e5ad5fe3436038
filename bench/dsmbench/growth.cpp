// `growth MIB`: every worker writes its part of an array, then reads and rewrites its neighbour's.
// The statistics give the protocol's time; this prints what the last node's memory comes to.
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "edgedsm/edgedsm.hpp"

namespace {

edgedsm::Barrier barrier;

double mebibytes_in(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word && word != key;) {
  }
  double kibibytes = 0;
  if (!(file >> kibibytes)) std::exit(1);
  return kibibytes / 1024;
}

}  // namespace

int main(int argc, char** argv) {
  const long mebibytes = argc == 2 ? std::strtol(argv[1], nullptr, 10) : 0;
  if (mebibytes < 1 || mebibytes > 1 << 20 || edsm_slots() != edsm_nodes() || edsm_nodes() < 2) {
    fmt::print(
        stderr,
        "usage: edgedsm run -n NODES growth MIB, with a worker on each of 2 nodes or more\n");
    return 2;
  }
  const std::size_t part = mebibytes << 20;
  char* data = edgedsm::allocate<char>(part * edsm_slots());
  edgedsm::run(edsm_slots(), [data, part, mebibytes](int worker) {
    const int workers = edsm_slots();
    char* own = data + part * worker;
    char* neighbours = data + part * ((worker + 1) % workers);
    std::fill_n(own, part, 1);
    barrier.wait(workers);
    if (worker == 0) edsm_roi_begin();
    barrier.wait(workers);
    for (char round = 1; round <= 4; ++round) {
      char* pages = round % 2 == 1 ? neighbours : own;
      if (static_cast<std::size_t>(std::count(pages, pages + part, round)) != part) std::exit(1);
      std::fill_n(pages, part, round + 1);
      barrier.wait(workers);
    }
    if (worker == 0) edsm_roi_end();
    if (worker != workers - 1) return;
    // Pss counts a page once, though both views map it.
    fmt::print("{{\"touched_mib\": {}, \"held_mib\": {:.1f}}}\n", 2 * mebibytes,
               mebibytes_in("/proc/self/smaps_rollup", "Pss:") +
                   mebibytes_in("/proc/self/status", "VmPTE:"));
  });
}
