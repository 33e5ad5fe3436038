// What a small malloc and its free cost. It is linked twice: for --distribute, and with the C
// library alone. It prints one JSON object, in microseconds for each pair of calls.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

/// The quickest of five runs, in each of which `held` blocks at a time are in use.
double microseconds_a_pair(std::size_t held) {
  constexpr std::size_t pairs = 2'000'000;
  std::vector<void*> blocks(held);
  std::chrono::duration<double, std::micro> best = std::chrono::hours(1);
  for (int run = 0; run < 5; ++run) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t done = 0; done < pairs;) {
      for (void*& block : blocks) {
        block = std::malloc(8 + done++ * 40 % 504);
        *static_cast<volatile char*>(block) = 1;
      }
      for (void* block : blocks) std::free(block);
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count() / pairs;
}

}  // namespace

int main() {
  std::printf("{\"one_us\": %g, \"many_us\": %g}\n", microseconds_a_pair(1),
              microseconds_a_pair(10'000));
}
