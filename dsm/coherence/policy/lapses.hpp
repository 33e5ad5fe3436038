// Which copies are worth letting lapse: those that the home rewrites before they are read again.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

/// To protect a page for a peer's sake, and to open it again, costs two system calls and may
/// interrupt the node's other cores. A lapsing copy costs neither, but must be fetched again if the
/// peer still needs it later. The home sees that when a page is asked for again and looks the same.
class Lapses {
 public:
  explicit Lapses(const PageView& pages) : records_(pages.count()) {}

  bool lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest) {
    Record& record = records_[page];
    const Record last = record;
    record.digest = digest;
    record.served_in = acquires_;
    if (last.served_in == acquires_ && last.has_lapsed) return true;
    if (last.served_in == 0) return record.has_lapsed = is_scattered;
    if (last.digest == digest && last.has_lapsed) {
      record.failures = std::min(last.failures + 1, most_failures);
      record.copies_to_wait = 2U << record.failures;
    }
    if (record.copies_to_wait != 0) --record.copies_to_wait;
    return record.has_lapsed = last.digest != digest && record.copies_to_wait == 0;
  }
  void on_acquire() { acquires_ = acquires_ % UINT16_MAX + 1; }

 private:
  static constexpr int most_failures = 6;

  /// Of the last time that a peer asked for the page while it was writable.
  struct Record {
    std::uint32_t digest;
    /// The low bits of the count of acquires. Zero if no peer has asked yet.
    std::uint16_t served_in;
    /// After a failure, so many copies are tracked instead.
    std::uint8_t copies_to_wait;
    std::uint8_t failures : 3;
    bool has_lapsed : 1;
  };

  PageTable<Record> records_;
  std::uint16_t acquires_ = 1;
};

}  // namespace edgedsm::policy
