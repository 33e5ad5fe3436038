// Gathers records into posts to the launcher. When it is full it waits, so nothing is dropped.
#pragma once

#include <algorithm>
#include <array>
#include <mutex>

#include "multiedge/job.hpp"

namespace edgedsm {

/// Any thread may use it, in a callback or the fault handler too.
class FeedBuffer {
 public:
  FeedBuffer(multiedge::Job& job, multiedge::Feed feed) : job_(job), feed_(feed) {}

  /// The two together must fit one post.
  template <class Record>
  void add(const Record& record, multiedge::ConstBytes tail = {}) {
    const std::scoped_lock lock(mutex_);
    if (used_ + sizeof record + tail.size() > bytes_.size()) post();
    for (const multiedge::ConstBytes part :
         {multiedge::ConstBytes(as_bytes(std::span(&record, 1))), tail}) {
      std::ranges::copy(part, bytes_.begin() + used_);
      used_ += part.size();
    }
  }

  void flush() {
    const std::scoped_lock lock(mutex_);
    if (used_ != 0) post();
  }

 private:
  void post() {
    const std::array<multiedge::ConstBytes, 1> parts{std::span(bytes_).first(used_)};
    job_.post(feed_, parts);
    used_ = 0;
  }

  multiedge::Job& job_;
  multiedge::Feed feed_;
  std::mutex mutex_;
  std::array<std::byte, multiedge::max_post_bytes> bytes_{};
  std::size_t used_ = 0;
};

}  // namespace edgedsm
