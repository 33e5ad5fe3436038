// How a node starts and ends. The runtime takes control between the libraries' constructors and
// the program's, so that the program's constructors, `main` and destructors run on node 0 only.
#include <sys/personality.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <stdexcept>
#include <thread>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "linux/start/restart.hpp"
#include "runtime/host_limits.hpp"
#include "runtime/right_checks.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

using MainFunction = int (*)(int, char**, char**);

/// What must be equal on every node for addresses and messages to mean the same.
struct Identity {
  std::size_t file_hash;
  std::uintptr_t load_address;
  std::size_t settings_hash;
  /// As `describe_libraries` gives them.
  std::string libraries;
};

/// The first line of `text` that `other` does not have in the same place.
std::string_view first_difference(std::string_view text, std::string_view other) {
  const auto equal =
      static_cast<std::size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  text.remove_prefix(text.substr(0, equal).rfind('\n') + 1);
  return text.empty() ? "no further library" : text.substr(0, text.find('\n'));
}

void check_identities(multiedge::Job& job, const ProgramImage& image, std::string libraries,
                      std::string_view settings) {
  const Identity own{image.file_hash, image.load_address, std::hash<std::string_view>()(settings),
                     std::move(libraries)};
  const std::vector<std::string> all = job.exchange(fmt::format(
      "{} {} {} {}", own.file_hash, own.load_address, own.settings_hash, own.libraries));
  if (job.self() != NodeId{0}) return;
  // Containers may forbid it, and then only the program's own addresses can be made equal.
  const bool fixed_addresses = (personality(0xffffffff) & ADDR_NO_RANDOMIZE) != 0;
  bool warned = false;
  for (std::size_t node = 1; node < all.size(); ++node) {
    Identity other{};
    std::istringstream fields(all[node]);
    fields >> other.file_hash >> other.load_address >> other.settings_hash >> std::ws;
    std::getline(fields, other.libraries, '\0');
    if (other.file_hash != own.file_hash) fail_with("node {} runs a different binary", node);
    if (other.settings_hash != own.settings_hash) fail_with("node {} has different settings", node);
    if (other.load_address != own.load_address) {
      fail_with("node {} has the program at a different load address: link it with -no-pie", node);
    }
    if (other.libraries == own.libraries) continue;
    if (fixed_addresses) {
      fail_with(
          "node {} has its libraries at different load addresses: {}, where node 0 has {}; every "
          "host needs the same libraries",
          node, first_difference(other.libraries, own.libraries),
          first_difference(own.libraries, other.libraries));
    }
    if (!std::exchange(warned, true)) {
      say("address randomisation is on, so pointers into libraries, such as stdout, must stay out "
          "of shared memory");
    }
  }
}

Runtime& set_up() {
  // Joining may load a scheduler's libraries, which no shared pointer leads into.
  std::string libraries = describe_libraries();
  process.job = multiedge::Job::join().release();
  multiedge::Job& job = *process.job;
  if (job.nodes() > max_nodes)
    fail_with("{} nodes asked for; the limit is {}", job.nodes(), max_nodes);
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
  signal(SIGQUIT, [](int) { process.runtime->supervisor.ask_for_waits(); });
  // Whole lines, and at once, so that the nodes' output interleaves as threads' would.
  if (job.nodes() > 1) std::setvbuf(stdout, nullptr, _IOLBF, 0);
  runtime.endpoint.connect();
  runtime.reporter.start();
  begin_right_checks(runtime);
  begin_relaying();
  return runtime;
}

[[noreturn]] void serve_as_other_node(Runtime& runtime) {
  on_exit(
      [](int status, void*) {
        on_private_stack([status] { process.runtime->supervisor.forward_exit(status); });
      },
      nullptr);
  // While the node has no worker, this thread takes the signals that come from outside.
  block_program_signals();
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) unblock_signal(signal);
  runtime.workers.count_own_threads();
  runtime.supervisor.serve();
}

void prepare_main(Runtime& runtime) {
  new SignalStack;  // for as long as the process lives
  std::thread([&runtime] {
    block_program_signals();
    runtime.supervisor.serve();
  }).detach();
  runtime.workers.count_own_threads();
  runtime.workers.adopt_main_thread();
  if (runtime.job.nodes() > 1 && process.extension == nullptr) {
    process.on_program_thread = [] { process.runtime->idle_nodes.note_thread(); };
  }
  runtime.recorder.begin(true);
}

/// The libraries' destructors will run there, when no peer can send a page any more.
[[gnu::noinline]] void fetch_stack_below() {
  std::array<volatile char, std::size_t{256} << 10> room;
  for (std::size_t at = room.size(); at != 0; at -= 1024) room[at - 1] = 0;
}

// The loader calls this after the program's destructors, which may still use shared memory, and
// before those of the libraries that the runtime needs.
[[gnu::destructor]] void stop_job() {
  if (process.runtime != nullptr && process.job->self() == NodeId{0}) {
    if (in_program()) fetch_stack_below();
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
    Runtime& runtime = set_up();
    if (runtime.job.self() != NodeId{0}) serve_as_other_node(runtime);
    prepare_main(runtime);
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
