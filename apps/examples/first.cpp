// Every worker fills its part of a shared vector, and main adds it up.
#include <cstdio>
#include <edgedsm/edgedsm.hpp>
#include <numeric>

static edgedsm::Vector<long> squares(1000);  // a static, with its elements in the shared heap

int main() {
  const int workers = edsm_slots();
  edgedsm::run(workers, [workers](int worker) {
    const long size = std::ssize(squares);
    for (long i = size * worker / workers; i < size * (worker + 1) / workers; ++i) {
      squares[i] = i * i;
    }
  });
  const long total = std::accumulate(squares.begin(), squares.end(), 0L);
  std::printf("%ld, from %d workers on %d nodes\n", total, workers, edsm_nodes());
}
