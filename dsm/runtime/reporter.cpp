#include "runtime/reporter.hpp"

#include <csignal>
#include <thread>

#include "linux/process.hpp"
#include "multiedge/virtual_time.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

using multiedge::Feed;

constexpr std::chrono::seconds period{1};
constexpr std::chrono::milliseconds patience{500};

}  // namespace

void Reporter::start() {
  if (!runtime_.job.wants(Feed::counters)) return;
  started_ = true;
  runtime_.signals.handle_by_default(SIGURG, on_signal);
  // A terminal's Ctrl-C goes to the nodes as well as to the launcher.
  runtime_.signals.handle_by_default(SIGINT, on_signal);
  post(false);
  std::thread([this] { serve(); }).detach();
}

// It does not wait: this thread may hold a mutex that the report needs.
void Reporter::on_signal(int signal) {
  if (signal == SIGINT) process.runtime->reporter.interrupted_ = true;
  process.runtime->reporter.called_.ring();
}

void Reporter::last_words() {
  if (!started_) return;
  dying_ = true;
  called_.ring();
  answered_.wait_for(patience);
}

void Reporter::serve() {
  unblock_signal(SIGURG);
  multiedge::virtual_time::become_background();
  for (;;) {
    const bool called = called_.wait_for(period);
    const bool dying = dying_;
    post(called || dying);
    if (interrupted_) {
      post(true);
      die_of(SIGINT);
    }
    if (dying) answered_.ring();
  }
}

void Reporter::post(bool last) {
  const std::scoped_lock lock(mutex_);
  if (finished_) return;
  const auto post_counters = [this](Recorder::Naming naming) {
    const std::string report =
        runtime_.recorder.partial_report(runtime_.memory.protection().name(), naming);
    const std::array parts{as_bytes(std::span(report))};
    if (report.size() <= multiedge::max_post_bytes) runtime_.job.post(Feed::counters, parts);
  };
  post_counters(Recorder::Naming::addresses);
  if (runtime_.instruments.trace != nullptr) runtime_.instruments.trace->flush();
  if (!last) return;
  post_profiles();
  // This comes last, since the launcher may not wait for it. After a crash it is left out, because
  // the thread that crashed may be holding the loader's lock.
  if (!dying_) post_counters(Recorder::Naming::symbols);
  runtime_.job.post(Feed::done, {});
}

void Reporter::post_profiles() {
  if (runtime_.instruments.trace != nullptr) runtime_.instruments.trace->flush();
  if (runtime_.instruments.sharing != nullptr) runtime_.instruments.sharing->finish();
  if (runtime_.instruments.names != nullptr) runtime_.instruments.names->feed().flush();
}

void Reporter::finish() {
  if (this_worker != nullptr) {
    const Span finishing(runtime_.instruments, Event::finish);
  }
  const std::scoped_lock lock(mutex_);
  finished_ = true;
  post_profiles();
}

}  // namespace edgedsm
