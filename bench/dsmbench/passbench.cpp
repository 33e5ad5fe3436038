// The workers write an array of so many MiB, and main then reads all of it. It prints that rate.
#include <fmt/format.h>

#include <chrono>
#include <cstdlib>
#include <edgedsm/edgedsm.hpp>
#include <numeric>

int main(int count, char** arguments) {
  const std::size_t words = count == 2 ? std::strtoul(arguments[1], nullptr, 10) << 17 : 0;
  if (words == 0) {
    fmt::print(stderr, "usage: passbench MEBIBYTES\n");
    return 2;
  }
  auto* const data = edgedsm::allocate<std::size_t>(words);
  edgedsm::run(edsm_slots(), [=](int worker) {
    const std::size_t first = words * worker / edsm_slots();
    std::iota(data + first, data + words * (worker + 1) / edsm_slots(), first);
  });
  const auto start = std::chrono::steady_clock::now();
  const std::size_t sum = std::reduce(data, data + words);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  fmt::print("{{\"mb_per_s\": {}}}\n", static_cast<double>(words * 8) / 1e6 / time.count());
  return sum == words / 2 * (words - 1) ? 0 : 1;
}
