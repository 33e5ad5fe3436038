// One event of one thread, for the latency histograms, the trace and the sharing profile.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stats/records/records.hpp"

namespace edgedsm {

/// The event lasts while this lives. A fault or a lock wait begins and ends with the `TimeAs` that
/// must come before it, which saves reading the clock. Other events cost a test unless they are
/// traced.
class Span {
 public:
  explicit Span(Event event, std::uintptr_t object = 0, std::size_t detail = 0);
  ~Span();
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  TraceRecord record_;
  std::int64_t wait_began_ns_ = 0;
};

}  // namespace edgedsm
