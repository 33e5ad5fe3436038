// What a litmus case is, and the tools that the cases share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "edgedsm/edgedsm.hpp"

namespace conformance {

/// Passed by value, so that a worker reads it from its own stack.
struct Trial {
  std::uint64_t seed;
  int rounds;

  /// A number below `limit` that depends on the seed and on these two alone.
  std::size_t draw(std::size_t limit, std::uint64_t a, std::uint64_t b = 0) const;
};

struct Case {
  const char* name;
  int default_rounds;
  const char* summary;
  /// From `main`, with no other worker running.
  void (*run)(Trial);
};

/// Race-free programs that every protocol must run correctly.
std::span<const Case> ordering_cases();
std::span<const Case> sharing_cases();
/// Programs whose timed part a protocol should serve with few fetches or messages.
std::span<const Case> cost_cases();
/// Programs with data races, which only sequential consistency runs correctly.
std::span<const Case> racy_cases();

/// Unless the two are equal, says so and ends the job.
void expect(std::uint64_t found, std::uint64_t expected, const char* what, int round);
void pause_us(std::size_t microseconds);
/// Closes the node's interval, as another lock's leaving would, and tells no worker of it.
void release_now();

/// A block of coherence blocks, with a known placement.
class Pages {
 public:
  /// The contents are unspecified, as `edsm_alloc` leaves them.
  Pages(std::size_t count, int placement);

  std::size_t count() const { return count_; }
  std::size_t page_bytes() const { return page_bytes_; }
  volatile std::uint8_t* operator[](std::size_t page) const { return data_ + page * page_bytes_; }
  volatile std::uint32_t& word(std::size_t page, std::size_t at = 0) const {
    return reinterpret_cast<volatile std::uint32_t*>((*this)[page])[at];
  }
  /// Sets, or checks, the first `bytes` of every page.
  void fill(std::size_t bytes, int value) const;
  void check(std::size_t bytes, int value, const char* what, int round) const;
  void prefetch() const { edsm_prefetch(data_, count_ * page_bytes_); }

 private:
  std::size_t count_;
  std::size_t page_bytes_;
  std::uint8_t* data_;
};

/// A count that one role raises and others wait for. Its page's home is the raiser's node, so a
/// waiter hears of it with no wait for a diff, which could hide a missing wait elsewhere.
class Baton {
 public:
  explicit Baton(int raiser);
  void raise(int count) const { count_->store(count); }
  bool reached(int count) const { return count_->load() >= count; }
  void await(int count) const {
    while (!reached(count)) pause_us(20);
  }

 private:
  edgedsm::Atomic<int>* count_;
};

/// Roles go round the nodes: role `r` and role `r + edsm_nodes()` share one.
int node_of_role(int role);
/// The role that a worker plays, out of any number.
int role_of_worker(int worker);
int worker_of_role(int role);

/// Runs `body(role)` for each of `roles`, on a worker of its own.
template <class Body>
void play(int roles, Body body) {
  int team = 1;
  for (int role = 0; role < roles; ++role) {
    if (worker_of_role(role) >= team) team = worker_of_role(role) + 1;
  }
  edgedsm::run(team, [=](int worker) {
    const Body own = body;  // off the shared heap, so that using it causes no miss
    if (role_of_worker(worker) < roles) own(role_of_worker(worker));
  });
}

}  // namespace conformance
