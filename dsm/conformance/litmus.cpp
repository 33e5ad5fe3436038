#include "litmus.hpp"

#include <unistd.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "script.hpp"

namespace conformance {
namespace {

int threads_per_node() { return edsm_slots() / edsm_nodes(); }

/// `edgedsm run` passes `--block` on in bytes.
std::size_t block_bytes() {
  const char* written = std::getenv("EDGEDSM_BLOCK");
  char* unit = nullptr;
  const std::size_t number = written != nullptr ? std::strtoull(written, &unit, 10) : 4096;
  return unit != nullptr && *unit != '\0' ? number * 1024 : number;
}

}  // namespace

std::size_t Trial::draw(std::size_t limit, std::uint64_t a, std::uint64_t b) const {
  return mix(mix(mix(seed + 1) + a) + b) % limit;
}

void expect(std::uint64_t found, std::uint64_t expected, const char* what, int round) {
  if (found == expected) return;
  std::printf("FAILED: worker %d on node %d, round %d: %s is %" PRIu64 ", not %" PRIu64 "\n",
              edsm_worker(), edsm_node(), round, what, found, expected);
  edsm_set_verified(0);
  std::exit(1);
}

void pause_us(std::size_t microseconds) { usleep(microseconds); }

void release_now() {
  static edsm_cond_t unheard;
  edsm_cond_signal(&unheard);
}

Pages::Pages(std::size_t count, int placement)
    : count_(count),
      page_bytes_(block_bytes()),
      data_(edgedsm::allocate<std::uint8_t>(count * page_bytes_, "litmus pages", placement)) {}

void Pages::fill(std::size_t bytes, int value) const {
  for (std::size_t page = 0; page < count_; ++page) {
    std::memset(data_ + page * page_bytes_, value, bytes);
  }
}

void Pages::check(std::size_t bytes, int value, const char* what, int round) const {
  // Backwards, since the last bytes to be sent are the likeliest to be late.
  for (std::size_t page = count_; page-- != 0;) {
    for (std::size_t at = bytes; at-- != 0;) {
      expect((*this)[page][at], static_cast<std::uint8_t>(value), what, round);
    }
  }
}

Baton::Baton(int raiser)
    : count_(new (edgedsm::allocate<edgedsm::Atomic<int>>(1, "baton", node_of_role(raiser)))
                 edgedsm::Atomic<int>(0)) {}

int node_of_role(int role) { return role % edsm_nodes(); }

int role_of_worker(int worker) {
  const int on_node = worker / edsm_slots() * threads_per_node() + worker % threads_per_node();
  return on_node * edsm_nodes() + edsm_node_of(worker);
}

int worker_of_role(int role) {
  const int on_node = role / edsm_nodes();
  return on_node / threads_per_node() * edsm_slots() + node_of_role(role) * threads_per_node() +
         on_node % threads_per_node();
}

}  // namespace conformance
