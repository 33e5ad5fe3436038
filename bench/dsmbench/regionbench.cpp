// What an empty parallel region costs under --distribute. It
// prints one JSON object, in microseconds.
#include <chrono>
#include <cstdio>

namespace {

constexpr int rounds = 20'000;

double microseconds_a_round(void (*run_rounds)()) {
  run_rounds();
  const auto start = std::chrono::steady_clock::now();
  run_rounds();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         rounds;
}

void regions() {
  for (int round = 0; round < rounds; ++round) {
#pragma omp parallel
    {
      asm volatile("");  // or the compiler drops the region
    }
  }
}

}  // namespace

int main() {
#ifndef _OPENMP
  std::fputs("regionbench must be built with GCC\n", stderr);
  return 1;
#endif
  std::printf("{\"region_us\": %g}\n", microseconds_a_round(regions));
}
