#include "coherence/lrc/page_server.hpp"

namespace edgedsm::lrc {
namespace {

bool all_zero(ConstBytes bytes) {
  return bytes[0] == std::byte{} && std::memcmp(bytes.data(), &bytes[1], bytes.size() - 1) == 0;
}

}  // namespace

PageServer::PageServer(Messenger& messenger, PageStates& pages, Versions& versions,
                       HomeCopies& copies)
    : messenger_(messenger),
      pages_(pages),
      versions_(versions),
      copies_(copies),
      zero_pages_(messenger.probe().counter("zero_pages")) {
  messenger.on<FetchRequest>([this](NodeId from, FetchRequest request, ConstBytes body) {
    serve(from, request.fetch, body);
  });
}

void PageServer::serve(NodeId to, std::uint32_t fetch, ConstBytes request) {
  ConstBytes runs = request;
  const Timestamp required = Timestamp::read(runs, messenger_.nodes());
  if (!versions_.at_home().covers(required)) {
    messenger_.send(to, FetchRefusal{fetch}, request);
    return;
  }
  const PageLock lock(pages_);
  for (ConstBytes rest = runs; !rest.empty();) {
    const auto run = take<PageRun>(rest);
    pages_.learn_own(run);
    for (const Page page : run) copies_.track(page);
  }
  pages_.settle();
  while (!runs.empty()) send_run(to, fetch, take<PageRun>(runs));
}

// Pages that lie in a row in memory share a message.
void PageServer::send_run(NodeId to, std::uint32_t fetch, PageRun run) {
  const Tuning& tuning = messenger_.tuning();
  PageRun part{run.first, 0};
  ConstBytes part_bytes;
  const auto send_part = [&] {
    if (part.count != 0) messenger_.send(to, FetchAnswer{fetch, part}, part_bytes);
    part = {part.end(), 0};
  };
  for (const Page page : run) {
    const bool holds_still = pages_.state(page) == State::home_shared;
    ConstBytes bytes = copies_.bytes_for_peer(page);
    if (tuning.cheap_pages && all_zero(bytes)) {
      bytes = {};
      zero_pages_.add();
    }
    const bool joins =
        bytes.empty() ? part_bytes.empty() : bytes.data() == part_bytes.data() + part_bytes.size();
    if (!joins || !holds_still || part.count == tuning.answer_pages) send_part();
    part_bytes =
        part.count == 0 ? bytes : ConstBytes(part_bytes.data(), part_bytes.size() + bytes.size());
    ++part.count;
    if (!holds_still) send_part();
  }
  send_part();
}

}  // namespace edgedsm::lrc
