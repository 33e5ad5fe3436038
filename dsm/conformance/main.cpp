// The conformance suite: `edgedsm run [settings] conformance [FIRST_SEED [COUNT]]`.
#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "edgedsm/edgedsm.h"
#include "random_program.hpp"

int main(int argc, char** argv) {
  const std::uint64_t first = argc > 1 ? std::strtoull(argv[1], nullptr, 10) : 1;
  const std::uint64_t count = argc > 2 ? std::strtoull(argv[2], nullptr, 10) : 20;
  if (edsm_slots() > conformance::max_random_workers) {
    std::fprintf(stderr, "conformance: at most %d workers\n", conformance::max_random_workers);
    return 2;
  }
  for (std::uint64_t seed = first; seed < first + count; ++seed) {
    conformance::run_random_program(seed, edsm_slots());
  }
  edsm_set_verified(1);
  std::printf("%" PRIu64 " random programs from seed %" PRIu64 "\nVERIFIED\n", count, first);
}
