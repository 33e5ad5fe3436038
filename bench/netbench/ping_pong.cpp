#include <algorithm>

#include "netbench/round.hpp"

namespace bench {
namespace {

using multiedge::Flags;

/// Node 0 times each round trip, and checks a reply while the next request is on its way.
template <class Issue, class Await>
void lead(Round& round, const Issue& issue, const Await& await) {
  Tally& tally = round.tally;
  const auto check_replies = [&](std::uint64_t end) {
    round.station.check(1, round.layout, tally.delivered, end);
    tally.delivered = end;
  };
  for (double start = now(); !round.is_over(tally.issued, start);) {
    issue(tally.issued);
    const double issued = now();
    check_replies(tally.issued++);
    tally.check_seconds += now() - issued;
    await(tally.issued);
    const double end = now();
    tally.issue_seconds += issued - start;
    tally.stall_seconds = std::max(tally.stall_seconds, end - start);
    round.latencies.add((end - start) / 2);
    start = end;
  }
  check_replies(tally.issued);
  round.station.tell(1, Word::ended, tally.issued + 1);
}

void lead_writes(Round& round) {
  Station& station = round.station;
  lead(
      round,
      [&](std::uint64_t operation) { station.write(1, round.layout, operation, Flags::notify); },
      [&](std::uint64_t replies) {
        station.wait_until([&] { return station.heard(1, Word::notified) >= replies; });
      });
}

void lead_reads(Round& round) {
  Station& station = round.station;
  multiedge::Handle handle;
  lead(
      round,
      [&](std::uint64_t operation) {
        handle = station.read(1, round.layout, operation, Flags::none);
      },
      [&](std::uint64_t /*replies*/) {
        station.wait_until(
            [&] { return station.endpoint().test(handle) == multiedge::Status::ok; });
      });
}

/// Node 1 answers each write with one of its own. The transport answers reads.
void answer(Round& round) {
  Station& station = round.station;
  Tally& tally = round.tally;
  const auto asked = [&] { return station.heard(0, Word::notified) > tally.delivered; };
  while (true) {
    station.wait_until([&] { return asked() || station.heard(0, Word::ended) > 0; });
    if (!asked()) return;
    const double start = now();
    station.write(0, round.layout, tally.issued++, Flags::notify);
    const double issued = now();
    station.check(0, round.layout, tally.delivered, tally.delivered + 1);
    ++tally.delivered;
    tally.issue_seconds += issued - start;
    tally.check_seconds += now() - issued;
  }
}

}  // namespace

void run_ping_pong(Round& round) {
  if (round.station.self() != 0) {
    answer(round);
  } else if (round.reads) {
    lead_reads(round);
  } else {
    lead_writes(round);
  }
}

}  // namespace bench
