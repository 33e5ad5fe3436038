// Clocks, resources, children and threads, as the program sees them.
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <string>
#include <vector>

#include "linux/libc/bounce.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/worker.hpp"

using namespace edgedsm::bounce;

namespace {

/// The processors that the calling thread may run on.
class Processors {
 public:
  Processors() { known_ = sched_getaffinity(0, sizeof sets_, sets_.data()) == 0; }
  void bind_caller() const {
    if (known_) sched_setaffinity(0, sizeof sets_, sets_.data());
  }

 private:
  /// Room for the 8192 processors that Linux allows.
  std::array<cpu_set_t, 8> sets_{};
  bool known_;
};

const Processors processors_at_start;

/// An array of strings that ends with null, or a private copy if any of it is shared.
class PrivateWords {
 public:
  explicit PrivateWords(char* const* words) : words_(words) {
    std::size_t count = 0;
    while (words != nullptr && words[count] != nullptr) ++count;
    if (!is_shared(static_cast<const void*>(words)) &&
        std::none_of(words, words + count, is_shared))
      return;
    texts_.assign(words, words + count);
    for (std::string& each : texts_) pointers_.push_back(each.data());
    pointers_.push_back(nullptr);
    words_ = pointers_.data();
  }
  char* const* get() const { return words_; }

 private:
  char* const* words_;
  std::vector<std::string> texts_;
  std::vector<char*> pointers_;
};

}  // namespace

extern "C" {

// A thread inherits its creator's processors, and a worker may be bound to a single core. The
// threads that it starts, OpenMP's among them, get all that the process was given.
int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  const auto create = EDGEDSM_NEXT(pthread_create);
  if (edgedsm::this_worker == nullptr) return create(thread, attributes, body, argument);
  if (edgedsm::Running::now() == edgedsm::Running::program &&
      edgedsm::process.on_program_thread != nullptr) {
    edgedsm::process.on_program_thread();
  }
  const Processors own;
  processors_at_start.bind_caller();
  const int error = create(thread, attributes, body, argument);
  own.bind_caller();
  return error;
}

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  // The runtime's own readings come here too, several for each miss, and a copy beats the checks.
  timespec read;
  const int result = EDGEDSM_NEXT(clock_gettime)(clock, &read);
  if (result == 0) *now = read;
  return result;
}
// AddressSanitizer calls this before it has mapped its shadow, without which checked code crashes.
[[gnu::no_sanitize_address]] int getrlimit(int resource, rlimit* limit) noexcept {
  if (edgedsm::process.memory == nullptr) {
    return prlimit(0, static_cast<decltype(RLIMIT_AS)>(resource), nullptr, limit);
  }
  return EDGEDSM_BOUNCE(getrlimit, resource, in_out(limit));
}
ssize_t getrandom(void* data, size_t bytes, unsigned flags) {
  return EDGEDSM_BOUNCE(getrandom, out(data, bytes), bytes, flags);
}

// The C library blocks every signal while it starts a child, so nothing may fault meanwhile.
#define WRAP_SPAWN(name)                                                                   \
  int name(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,      \
           const posix_spawnattr_t* attributes, char* const* arguments,                    \
           char* const* environment) {                                                     \
    return EDGEDSM_BOUNCE(name, in_out(child), text(path), in(actions), in(attributes),    \
                          PrivateWords(arguments).get(), PrivateWords(environment).get()); \
  }
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

}  // extern "C"
