#include "runtime/spin_watch.hpp"

#include "linux/signals/instruction.hpp"
#include "runtime/runtime.hpp"
#include "stats/call_sites.hpp"

namespace edgedsm {

struct SpinWatch::Question {
  static constexpr Kind kind = Kind::stale_read;
  std::uintptr_t address;
  ProgramView::Place place;
  std::uint64_t seen;
  std::uint64_t released;
  int worker;
  std::uint8_t bytes;
  /// It has come back from a node that has a newer value.
  bool answered;
};

namespace {

constexpr std::chrono::milliseconds quiet_before_suspicion{700};
constexpr std::chrono::milliseconds between_samples{100};
/// Sampling takes no more than one part in this many of the workers' time.
constexpr int rest_after_sampling = 500;
constexpr int confirmations_to_act = 2;
constexpr std::size_t most_doubts = 256;

/// Empty if libdw is missing: the message is then poorer, and the job goes on.
std::unique_ptr<Symbols> symbols_if_any(std::uintptr_t load_address) {
  try {
    return std::make_unique<Symbols>(load_address);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

}  // namespace

SpinWatch::SpinWatch(Runtime& runtime, std::uintptr_t load_address)
    : runtime_(runtime),
      load_address_(load_address),
      copies_(runtime.protocol->copies()),
      mutex_(runtime.waiter),
      sampler_(runtime.memory, runtime.waiter) {
  if (copies_ == nullptr) return;
  runtime.messenger.on<Question>(
      [this](NodeId from, const Question& question, ConstBytes) { take(from, question); });
}

void SpinWatch::check() {
  if (copies_ == nullptr || !runtime_.memory.is_protected()) return;
  const Clock::time_point now = Clock::now();
  std::vector<ReadSampler::Sample> samples;
  runtime_.workers.for_each([&](const Worker& worker) {
    if (worker.tasks != 0 && is_suspect(worker, now)) samples.push_back({&worker});
  });
  if (samples.empty()) return;
  rested_ = now + rest_after_sampling * sampler_.take(*copies_, samples);
  for (const ReadSampler::Sample& sample : samples) {
    Record& record = records_[sample.worker->id];
    record.patience = (sample.computes ? 2 : 1) * record.patience + between_samples;
    record.due = now + record.patience;
    if (sample.computes) continue;
    for (const ReadSampler::Read read : sample.seen()) {
      // A reader's lease shares its word with other nodes', and need not see theirs.
      if (!is_runtime_code(read.instruction)) ask_about(*sample.worker, read);
    }
  }
}

bool SpinWatch::is_suspect(const Worker& worker, Clock::time_point now) {
  std::unique_lock waits(worker.wait_mutex);
  const std::uint64_t waits_begun = worker.waits_begun;
  const bool waiting = !worker.wait.what.empty();
  waits.unlock();
  Record& record = records_[worker.id];
  if (std::exchange(record.waits_begun, waits_begun) != waits_begun || waiting ||
      record.due == Clock::time_point()) {
    record.due = now + quiet_before_suspicion;
    record.patience = {};
    if (record.doubts.empty()) return false;
    const std::scoped_lock lock(mutex_);
    record.doubts.clear();
    return false;
  }
  if (!record.doubts.empty()) rescue_if_sure(worker.id, record);
  if (now < record.due || now < rested_) return false;
  // A worker that sleeps in a system call reads nothing.
  const std::int64_t cpu_ns = clock_ns(worker.cpu_clock);
  return std::exchange(record.cpu_ns, cpu_ns) != cpu_ns;
}

void SpinWatch::ask_about(const Worker& worker, ReadSampler::Read read) {
  AddressSpace& memory = runtime_.memory;
  const std::optional<ProgramView::Place> place = memory.locate(read.address);
  if (!place) return;
  const std::size_t bytes =
      std::min(least_bytes_read(read.instruction), memory.page_bytes() - place->offset);
  Question question{.address = read.address,
                    .place = *place,
                    .worker = worker.id,
                    .bytes = static_cast<std::uint8_t>(bytes)};
  {
    const std::scoped_lock lock(mutex_);
    std::map<std::uintptr_t, Doubt>& doubts = records_[worker.id].doubts;
    if (memory.access(place->page) == Access::none) return;
    const CopyView::Word word = copies_->word_at(*place, bytes);
    question.seen = word.now;
    question.released = word.released;
    if (doubts.size() == most_doubts) doubts.clear();
    Doubt& doubt = doubts[read.address];
    doubt = {read, question.released, doubt.released == question.released ? doubt.confirmed : 0};
  }
  for (std::size_t node = 0; node < runtime_.messenger.nodes(); ++node) {
    if (node_id(node) != runtime_.messenger.self())
      runtime_.messenger.send(node_id(node), question);
  }
}

void SpinWatch::take(NodeId from, Question question) {
  std::unique_lock lock(mutex_);
  if (!question.answered) {
    question.answered = has_newer(question);
    lock.unlock();
    if (question.answered) runtime_.messenger.send(from, question);
    return;
  }
  std::map<std::uintptr_t, Doubt>& doubts = records_[question.worker].doubts;
  const auto found = doubts.find(question.address);
  if (found == doubts.end() || found->second.released != question.released) return;
  if (!std::exchange(found->second.newer_at, from)) ++found->second.confirmed;
}

// Any other copy may be older than the asker's, but not the master copy, nor a write not yet
// released.
bool SpinWatch::has_newer(const Question& question) const {
  const CopyView::Word word = copies_->word_at(question.place, question.bytes);
  return word.now != question.seen &&
         word.now != (word.is_master ? question.released : word.released);
}

void SpinWatch::rescue_if_sure(int worker, Record& record) {
  std::unique_lock lock(mutex_);
  const auto sure = std::ranges::find_if(record.doubts, [](const auto& entry) {
    return entry.second.confirmed >= confirmations_to_act;
  });
  if (sure == record.doubts.end()) return;
  const Doubt doubt = sure->second;
  record.doubts.clear();
  lock.unlock();
  if (!std::exchange(record.told, true)) tell(worker, doubt);
  runtime_.rights.guard(*runtime_.memory.page_of(reinterpret_cast<void*>(doubt.read.address)));
}

void SpinWatch::tell(int worker, const Doubt& doubt) const {
  const std::unique_ptr<Symbols> symbols = symbols_if_any(load_address_);
  const std::string line = symbols != nullptr ? symbols->line_of(doubt.read.instruction) : "";
  say("worker {} spins {} on a stale copy of {}: node {} has a newer value. Its page will be kept "
      "sequentially consistent from now on, which is slow. Declare it volatile, make it an atomic, "
      "or wait on a condition. `edgedsm cc --races` finds every such race",
      worker, line.empty() ? "in a library" : "at " + line,
      name_of(symbols.get(), doubt.read.address), index(doubt.newer_at.value_or(NodeId{})));
}

std::string SpinWatch::name_of(const Symbols* symbols, std::uintptr_t address) const {
  std::string name = runtime_.allocator.describe(address);
  if (symbols != nullptr) {
    symbols->for_each_variable([&](std::uintptr_t start, std::size_t bytes, std::string_view text) {
      if (address - start >= bytes) return;
      name = address == start ? fmt::format("`{}`", text)
                              : fmt::format("`{}` + {}", text, address - start);
    });
  }
  return name.empty() ? fmt::format("the unnamed variable at {:#x}", address) : name;
}

}  // namespace edgedsm
