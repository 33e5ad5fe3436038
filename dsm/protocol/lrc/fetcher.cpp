#include "protocol/lrc/fetcher.hpp"

#include <algorithm>
#include <cstring>

namespace edgedsm::lrc {
namespace {

using multiedge::Flags;
using multiedge::RemoteAddress;

struct FetchRequest {
  static constexpr Kind kind = Kind::fetch_request;
  Call* call;
  RemoteAddress source;
  std::byte* destination;
  std::size_t bytes;
};

/// Followed by the bytes.
struct FetchAnswer {
  static constexpr Kind kind = Kind::fetch_answer;
  Call* call;
  std::byte* destination;
};

constexpr std::size_t answer_bytes = 64 * 1024;

}  // namespace

/// Reads from one home that are waited for together: remote reads, or else requests to its handler.
class Fetcher::Reads {  // NOLINT(bugprone-tagged-union-member-count): it has no tag
 public:
  Reads(Messenger& messenger, NodeId home, bool remote_fetch)
      : messenger_(messenger), home_(home), remote_fetch_(remote_fetch) {}

  void add(RemoteAddress source, Bytes destination, Flags flags) {
    flags = flags | Flags::more;
    if (remote_fetch_) {
      handles_[count_++] = messenger_.endpoint().read(home_, source, destination, flags);
      return;
    }
    call_.pending += (destination.size() + answer_bytes - 1) / answer_bytes;
    messenger_.send(home_, FetchRequest{&call_, source, destination.data(), destination.size()}, {},
                    flags);
  }

  void wait() {
    for (const multiedge::Handle& handle : std::span(handles_).first(count_))
      messenger_.wait(handle);
    messenger_.wait(call_);
  }

 private:
  Messenger& messenger_;
  NodeId home_;
  bool remote_fetch_;
  union {  // so that a miss does not pay for initialising them all
    std::array<multiedge::Handle, Plan::capacity + 1> handles_;
  };
  std::size_t count_ = 0;
  Call call_{.pending = 0};
};

Fetcher::Fetcher(Node& node, Versions& versions, Invalidation& invalidation, Protocol& protocol)
    : node_(node),
      versions_(versions),
      invalidation_(invalidation),
      protocol_(protocol),
      remote_fetch_(node.stage("rf")),
      fetches_(node.counters.named("fetches")),
      pages_fetched_(node.counters.named("pages_fetched")),
      fetch_retries_(node.counters.named("fetch_retries")) {
  node.messenger.on<FetchRequest>([this](NodeId from, const FetchRequest& request, ConstBytes) {
    serve(from, request.call, request.source, {request.destination, request.bytes});
  });
  node.messenger.on<FetchAnswer>([this](NodeId, const FetchAnswer& answer, ConstBytes bytes) {
    std::memcpy(answer.destination, bytes.data(), bytes.size());
    node_.messenger.complete(*answer.call);
  });
}

void Fetcher::fetch(NodeId home, std::span<const Page> pages, std::unique_lock<std::mutex>& lock) {
  std::array<PageRun, Plan::capacity> buffer;
  std::size_t run_count = 0;
  RunJoiner joiner([&](PageRun run) { buffer[run_count++] = run; });
  for (const Page page : pages) {
    if (node_.pages[page].state != State::untracked || node_.homes.known(page) != home) continue;
    node_.pages[page].state = State::fetching;
    node_.pages[page].expected = false;
    invalidation_.will_hold(page);
    joiner.add(page);
  }
  joiner.finish();
  const std::span runs = std::span(buffer).first(run_count);
  if (runs.empty()) return;

  const bool check_versions = !versions_.confirmed(home);
  const Timestamp required = versions_.required(home);
  Timestamp held;
  lock.unlock();
  {
    const TimeAs waiting(Activity::data);
    if (!read(home, runs, check_versions ? &required : nullptr, held)) {
      fetch_retries_.add();
      while (!read(home, {}, &required, held)) {
      }
      read(home, runs, nullptr, held);
    }
  }
  lock.lock();
  if (check_versions) versions_.confirm(home, held);

  std::size_t fetched = 0;
  bool overtaken = false;
  for (const PageRun run : runs) {
    fetched += run.count;
    for (const Page page : run) {
      State& state = node_.pages[page].state;
      overtaken |= state == State::overtaken;
      state = state == State::overtaken ? State::untracked : State::clean;
    }
  }
  fetches_.add();
  pages_fetched_.add(fetched);
  if (overtaken) fetch_retries_.add();
}

bool Fetcher::read(NodeId home, std::span<const PageRun> runs, const Timestamp* required,
                   Timestamp& held) {
  Reads reads(node_.messenger, home, remote_fetch_);
  if (required != nullptr) {
    // The fence makes the pages at least as new as the versions say.
    constexpr Flags versions_first = Flags::forward_fence;
    reads.add({versions_region, 0}, std::as_writable_bytes(std::span(held).first(node_.nodes)),
              versions_first);
  }
  for (const PageRun run : runs) {
    reads.add(node_.memory.remote(run.first), node_.memory.data(run), Flags::none);
  }
  node_.endpoint.flush();
  // The kernel finds memory for the pages while the request is on its way.
  for (const PageRun run : runs) node_.memory.populate(run);
  reads.wait();
  return required == nullptr || versions_.covers(held, *required);
}

void Fetcher::serve(NodeId to, Call* call, RemoteAddress source, Bytes destination) {
  Timestamp held;
  ConstBytes bytes;
  if (source.region == versions_region) {
    held = versions_.at_home();
    bytes = std::as_bytes(std::span(held)).first(destination.size());
  } else {
    const std::size_t page_bytes = node_.memory.page_bytes();
    const PageRun run{page_at(source.offset / page_bytes),
                      static_cast<std::uint32_t>(destination.size() / page_bytes)};
    protocol_.before_read(run);
    bytes = node_.memory.data(run);
  }
  for (std::size_t at = 0; at < bytes.size(); at += answer_bytes) {
    node_.messenger.send(to, FetchAnswer{call, destination.data() + at},
                         bytes.subspan(at, std::min(answer_bytes, bytes.size() - at)));
  }
}

}  // namespace edgedsm::lrc
