// Fortran's RANDOM_NUMBER. libgfortran gives each thread a stream of its own, derived from the
// process's seed. A thread on another node fetches such a stream from node 0 once, and draws at
// home.
#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

constinit thread_local bool has_stream = false;

/// The arguments of RANDOM_SEED are SIZE, PUT and GET.
void random_seed(const void* size, const void* put, const void* get) {
  call_with(NextSymbol<"_gfortran_random_seed_i4">::get(), registers_of(size, put, get));
}

void fetch_stream() {
  if (has_stream || this_node.number == 0 || !in_program()) return;
  has_stream = true;
  std::array<std::int32_t, 64> seed{};
  /// libgfortran's descriptor of a vector of integers.
  const struct {
    std::int32_t* base;
    std::ptrdiff_t offset = -1;
    std::size_t element_bytes = sizeof(std::int32_t);
    int version = 0;
    std::int8_t rank = 1;
    std::int8_t type = 1;
    std::ptrdiff_t span = sizeof(std::int32_t);
    std::ptrdiff_t stride = 1;
    std::ptrdiff_t lower = 1;
    std::ptrdiff_t upper = 64;
  } vector{seed.data()};
  on_node_zero([&] { random_seed(nullptr, nullptr, &vector); });
  on_private_stack([&] { random_seed(nullptr, &vector, nullptr); });
}

Register draw(void* function, const Registers& given) {
  fetch_stream();
  return on_private_stack([&] { return call_with(function, given); });
}

/// A new seed is both the caller's and the process's.
Register reseed(void* function, const Registers& given) {
  fetch_stream();
  if (this_node.number != 0 && in_program()) on_node_zero([&] { call_with(function, given); });
  return on_private_stack([&] { return call_with(function, given); });
}

}  // namespace

#define RANDOM(name, step) \
  EDGEDSM_STAND_IN(_gfortran_##name) { return step(NextSymbol<"_gfortran_" #name>::get(), given); }

RANDOM(random_r4, draw)
RANDOM(random_r8, draw)
RANDOM(random_r10, draw)
RANDOM(random_r16, draw)
RANDOM(arandom_r4, draw)
RANDOM(arandom_r8, draw)
RANDOM(arandom_r10, draw)
RANDOM(arandom_r16, draw)
RANDOM(random_seed_i4, reseed)
RANDOM(random_seed_i8, reseed)
RANDOM(random_init, reseed)

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" float _gfortran_rand(int* flag) {
  float drawn = 0;
  const auto call = [&] {
    drawn = reinterpret_cast<float (*)(int*)>(NextSymbol<"_gfortran_rand">::get())(flag);
  };
  must_carry() ? on_node_zero(call) : call();
  return drawn;
}

}  // namespace edgedsm::distribute
