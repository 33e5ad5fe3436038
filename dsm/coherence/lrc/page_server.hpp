// The home's handler for misses.
#pragma once

#include "coherence/lrc/fetch_messages.hpp"
#include "coherence/lrc/intervals.hpp"

namespace edgedsm::lrc {

class PageServer {
 public:
  PageServer(Messenger& messenger, PageStates& pages, Versions& versions, HomeCopies& copies);

 private:
  void serve(NodeId to, std::uint32_t fetch, ConstBytes request);
  void send_run(NodeId to, std::uint32_t fetch, PageRun run);

  Messenger& messenger_;
  PageStates& pages_;
  Versions& versions_;
  HomeCopies& copies_;
  Counter& zero_pages_;
};

}  // namespace edgedsm::lrc
