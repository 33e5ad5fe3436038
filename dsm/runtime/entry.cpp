// How a node starts and ends. The runtime takes control between the libraries' constructors and
// the program's, so that the program's constructors, `main` and destructors run on node 0 only.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "linux/start/restart.hpp"
#include "runtime/common_features.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/identity.hpp"
#include "runtime/right_checks.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

using MainFunction = int (*)(int, char**, char**);

Runtime& set_up(char** argv) {
  // Joining may load a scheduler's libraries, which no shared pointer leads into.
  std::string libraries = describe_libraries();
  process.job = multiedge::Job::join().release();
  multiedge::Job& job = *process.job;
  if (job.nodes() > max_nodes)
    fail_with("{} nodes asked for; the limit is {}", job.nodes(), max_nodes);
  const std::string processors = keep_to_common_features(job, argv);
  if (!processors.empty()) process.unlike_processors = strdup(processors.c_str());
  multiedge::Config config;
  Settings settings;
  read_environment(config.settings());
  read_environment(settings.settings());
  if (config.copy_mode == "nocp") {
    fail_with(
        "--copy-mode nocp drops the data of large writes, so a DSM program would read wrong "
        "values; it is only a bound for netbench");
  }
  std::string agreed = std::to_string(config.threads) + " ";
  for (const multiedge::Setting& setting : settings.settings()) {
    if (setting.name() != "vm" && setting.name() != "memory") agreed += setting.written() + " ";
  }
  ProgramImage image = ProgramImage::inspect();
  if (edgedsm_library_bytes != nullptr) image.library_bytes = edgedsm_library_bytes(settings.block);
  check_identities(job, image, std::move(libraries), agreed);
  fit_to_hosts(job, settings, config.threads, image.statics_bytes(settings.block));

  Runtime& runtime = *new Runtime(job, config, settings, image);
  process.last_words = [] { process.runtime->reporter.last_words(); };
  if (edgedsm_extension != nullptr) process.extension = edgedsm_extension(runtime);
  process.signals = &runtime.signals;
  runtime.signals.install(runtime.memory.protection().signal());
  process.memory = &runtime.memory;
  process.runtime = &runtime;
  runtime.signals.handle_by_default(SIGQUIT,
                                    [](int) { process.runtime->supervisor.ask_for_waits(); });
  // Whole lines, and at once, so that the nodes' output interleaves as threads' would.
  if (job.nodes() > 1) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  begin_right_checks(runtime);
  runtime.endpoint.connect();
  block_program_signals();  // the runtime's threads are born with this mask
  runtime.reporter.start();
  runtime.signals.begin();
  runtime_computes = job.nodes() > 1;
  return runtime;
}

[[noreturn]] void serve_as_other_node(Runtime& runtime) {
  on_exit(
      [](int status, void*) {
        on_private_stack([status] { process.runtime->supervisor.forward_exit(status); });
      },
      nullptr);
  // This thread takes the signals that come from outside, so that they cut no worker's sleep short.
  // Without `--distribute`, a worker's timers and children signal this process too.
  change_mask(SIG_UNBLOCK, process.extension != nullptr
                               ? asynchronous_signals
                               : set_of({SIGHUP, SIGINT, SIGQUIT, SIGTERM}));
  runtime.workers.count_own_threads();
  runtime.supervisor.serve();
}

void prepare_main(Runtime& runtime) {
  new SignalStack;  // for as long as the process lives
  std::thread([&runtime] { runtime.supervisor.serve(); }).detach();
  runtime.workers.count_own_threads();
  runtime.workers.adopt_main_thread();
  if (runtime.job.nodes() > 1 && process.extension == nullptr) {
    process.on_program_thread = [] { process.runtime->idle_nodes.note_thread(); };
  }
  runtime.recorder.begin(true);
  runtime.memory_keeper.note_growth(0);
}

/// The libraries' destructors will run below this frame, and `exit` will return to those just above
/// it, when no peer can send a page any more.
[[gnu::noinline]] void fetch_stack() {
  constexpr std::size_t step = 1024;
  std::array<volatile char, 256 * step> room;
  for (std::size_t at = room.size(); at != 0; at -= step) room[at - 1] = 0;
  pthread_attr_t attributes;
  void* low = nullptr;
  std::size_t bytes = 0;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstack(&attributes, &low, &bytes);
  pthread_attr_destroy(&attributes);
  char* const frame = static_cast<char*>(__builtin_frame_address(0));
  char* const end = std::min(static_cast<char*>(low) + bytes, frame + 16 * step);
  for (char* at = frame; at < end; at += step) std::atomic_ref(*at).fetch_or(0);
}

// The loader calls this after the program's destructors, which may still use shared memory, and
// before those of the libraries that the runtime needs.
[[gnu::destructor]] void stop_job() {
  if (process.runtime != nullptr && process.job->self() == NodeId{0}) {
    on_private_stack([] {
      const Running running(Running::runtime);
      process.runtime->memory_keeper.stop();
    });
    if (in_program()) fetch_stack();
    end_right_checks();
    on_private_stack([] { process.runtime->supervisor.stop_job(); });
  }
}

int run_main(int argc, char** argv, char** environment) {
  if (process.extension != nullptr) {
    argv = process.extension->share(argv);
    environment = process.extension->share(environment);
  }
  std::exit(process.main(argc, argv, environment));
}

}  // namespace
}  // namespace edgedsm

extern "C" {

// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __libc_start_main(edgedsm::MainFunction main, int argc, char** argv, void (*init)(),
                      void (*fini)(), void (*loader_fini)(), void* stack_end) {
  using namespace edgedsm;
  try {
    restart_at_fixed_addresses(argv);
    const SignalSet inherited_mask = own_mask();
    Runtime& runtime = set_up(argv);
    if (runtime.job.self() != NodeId{0}) serve_as_other_node(runtime);
    prepare_main(runtime);
    change_mask(SIG_SETMASK, runtime.signals.blockable(inherited_mask & asynchronous_signals));
  } catch (const std::exception& error) {
    fail(error.what());
  }
  process.main = main;
  auto start = [&] {
    if (process.extension != nullptr) process.extension->construct_libraries(argc, argv);
    EDGEDSM_NEXT(__libc_start_main)(run_main, argc, argv, init, fini, loader_fini, stack_end);
  };
  enter_program([](void* given) { (*static_cast<decltype(start)*>(given))(); }, &start);
  __builtin_unreachable();
}

// AddressSanitizer's search for leaks reads the shared statics from a process that takes no faults.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
int __lsan_is_turned_off() { return 1; }

// Workers often call this together, on the same error. Only the first goes on, since a second
// would run off the end of the exit handlers and end the process under it.
void exit(int status) noexcept {
  const pid_t self = gettid();
  pid_t first = 0;
  if (!edgedsm::process.exiting_thread.compare_exchange_strong(first, self) && first != self) {
    edgedsm::park();
  }
  EDGEDSM_NEXT(exit)(status);
  __builtin_unreachable();
}

}  // extern "C"
