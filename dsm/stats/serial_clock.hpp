// On node 0: the time in which `main` is the only worker that has anything to do.
#pragma once

#include <mutex>

#include "stats/site_table.hpp"
#include "stats/time_account.hpp"

namespace edgedsm {

class SerialClock {
 public:
  /// So many more workers than before run beside `main`. If that ends a serial stretch, the stretch
  /// is named after `site`.
  void add_workers(int workers, std::uintptr_t site = 0) {
    const std::scoped_lock lock(mutex_);
    const bool was_serial = others_ == 0;
    others_ += workers;
    if (was_serial) {
      book(now_ns(), site);
    } else if (others_ == 0) {
      since_ns_ = now_ns();
    }
  }

  /// Books the stretch that is under way, since the timed part is about to end.
  void interrupt(std::int64_t instant_ns) {
    const std::scoped_lock lock(mutex_);
    if (others_ == 0) book(instant_ns, 0);
  }

  /// A stretch that is under way is visited too.
  void for_each(const std::function<void(const Absence&)>& visit, std::int64_t instant_ns) const {
    const std::scoped_lock lock(mutex_);
    stretches_.for_each(visit);
    const std::int64_t open_ns = SiteTable::timed_share(instant_ns - since_ns_, instant_ns);
    if (others_ == 0 && open_ns != 0) visit({.key = {.kind = SiteKind::serial}, .ns = open_ns});
  }

 private:
  void book(std::int64_t instant_ns, std::uintptr_t site) {
    stretches_.add({.key = {.kind = SiteKind::serial, .site = site}, .ns = instant_ns - since_ns_},
                   instant_ns);
    since_ns_ = instant_ns;
  }

  mutable std::mutex mutex_;
  int others_ = 0;
  std::int64_t since_ns_ = 0;
  SiteTable stretches_;
};

}  // namespace edgedsm
