#include "runtime/read_sampler.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

namespace edgedsm {
namespace {

/// Under mprotect each closed run may cost two mappings, of which only some thousands are spare.
constexpr std::size_t runs_at_once = 2048;
/// A loop may read two variables on one page, and only the first of them faults. So it has rounds.
constexpr int sampling_rounds = 20;
constexpr std::chrono::milliseconds sampling_round{1};
constexpr std::chrono::microseconds cost_of_fault{5};

}  // namespace

Duration ReadSampler::take(CopyView& copies, std::span<Sample> samples) {
  std::vector<PageRun> runs;
  {
    RunJoiner open([&](PageRun run) { runs.push_back(run); });
    copies.for_each_shared([&](Page page) {
      if (memory_.access(page) != Access::none) open.add(page);
    });
  }
  Duration cost{};
  for (std::span rest(runs); !rest.empty() && !std::ranges::all_of(samples, &Sample::computes);) {
    const std::span batch = rest.first(std::min(rest.size(), runs_at_once));
    cost += watch(batch, samples);
    rest = rest.subspan(batch.size());
  }
  return cost;
}

Duration ReadSampler::watch(std::span<const PageRun> runs, std::span<Sample> samples) {
  using Clock = std::chrono::steady_clock;
  std::unique_lock lock(mutex_);
  Clock::time_point began = Clock::now();
  samples_ = samples;
  is_sampling_ = true;
  faults_ = 0;
  for (const PageRun run : runs) memory_.shut(run);
  Clock::duration cost = Clock::now() - began;

  std::vector<PageRun> again;
  for (int round = 0; round < sampling_rounds && !std::ranges::all_of(samples, &Sample::computes);
       ++round) {
    for (const Sample& sample : samples) {
      for (const Read& read : sample.seen()) {
        const std::optional<ProgramView::Place> place = memory_.locate(read.address);
        if (place && !sample.computes) memory_.shut(again.emplace_back(PageRun{place->page, 1}));
      }
    }
    lock.unlock();
    std::this_thread::sleep_for(sampling_round);
    lock.lock();
  }

  began = Clock::now();
  for (const PageRun run : runs) memory_.reopen(run);
  for (const PageRun run : again) memory_.reopen(run);
  samples_ = {};
  is_sampling_ = false;
  cost += Clock::now() - began;
  return std::chrono::duration_cast<Duration>(cost +
                                              static_cast<std::int64_t>(faults_) * cost_of_fault);
}

bool ReadSampler::admit_while_sampling(const void* address, Page page, Access wanted) {
  const std::scoped_lock lock(mutex_);
  if (samples_.empty() || memory_.opening(page) < wanted) return false;
  memory_.reopen({page, 1});
  ++faults_;
  const auto sample = std::ranges::find(samples_, this_worker, &Sample::worker);
  if (sample == samples_.end() || wanted != Access::read) return true;
  const Read read{reinterpret_cast<std::uintptr_t>(address), this_worker->faulting_instruction};
  if (std::ranges::count(sample->seen(), read.address, &Read::address) != 0) return true;
  sample->computes |= sample->count == sample->reads.size();
  if (!sample->computes) sample->reads[sample->count++] = read;
  return true;
}

}  // namespace edgedsm
