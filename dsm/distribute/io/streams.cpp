#include "io/streams.hpp"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "io/carry.hpp"
#include "pthreads/job_wide.hpp"

namespace edgedsm::distribute {
namespace {

struct StreamLock {
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

struct StreamHandle {
  FILE* stream;
  FILE shown{};  // NOLINT(misc-non-copyable-objects)
  StreamLock lock{};
};

struct StandardLocks {
  static constexpr const char* name = "locks of the standard streams";
  std::array<StreamLock, 3> locks;
};

constexpr int end_and_error = _IO_EOF_SEEN | _IO_ERR_SEEN;

/// As they were at the start.
const std::array<const FILE*, 3> standard_streams{stdin, stdout, stderr};

StreamHandle& whole_of(FILE* handle) {
  return *reinterpret_cast<StreamHandle*>(reinterpret_cast<char*>(handle) -
                                          offsetof(StreamHandle, shown));
}

/// Null if the C library's own lock serves.
pthread_mutex_t* mutex_of(FILE* handle) {
  if (is_shared(handle)) return &whole_of(handle).lock.mutex;
  const auto standard = std::ranges::find(standard_streams, handle);
  if (standard == standard_streams.end() || !must_carry()) return nullptr;
  return &job_wide<StandardLocks>().locks[standard - standard_streams.begin()].mutex;
}

pthread_mutex_t* mutex_for_program(FILE* handle) {
  pthread_mutex_t* const mutex = mutex_of(handle);
  if (mutex != nullptr && !streams_take_turns) {
    on_node_zero([] { streams_take_turns = true; });
    streams_take_turns = true;
  }
  return mutex;
}

/// The stream that this thread has last locked with `flockfile`, until it unlocks one.
constinit thread_local const FILE* locked_stream = nullptr;

void keeping_errno(auto step) {
  const int error = errno;
  step();
  errno = error;
}

}  // namespace

bool is_standard_or_null(const FILE* handle) {
  return handle == nullptr || std::ranges::count(standard_streams, handle) != 0;
}

FILE* make_handle(FILE* stream) { return &make_shared_state<StreamHandle>("a FILE", stream).shown; }
FILE* stream_of(FILE* handle) { return is_shared(handle) ? whole_of(handle).stream : handle; }
int end_and_error_of(const FILE* stream) { return stream->_flags & end_and_error; }

void show_end_and_error(FILE* handle, int flags) {
  if (handle == nullptr || (this_node.number == 0 && !is_shared(handle))) return;
  if (end_and_error_of(handle) != flags) handle->_flags = (handle->_flags & ~end_and_error) | flags;
}

void free_handle(FILE* handle) {
  if (is_shared(handle)) keeping_errno([=] { edsm_free(&whole_of(handle)); });
}

StreamTurn::StreamTurn(FILE* handle) : mutex_(mutex_of(handle)) {
  if (mutex_ != nullptr) keeping_errno([this] { pthread_mutex_lock(mutex_); });
}
StreamTurn::~StreamTurn() {
  if (mutex_ != nullptr) keeping_errno([this] { pthread_mutex_unlock(mutex_); });
}

}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

extern "C" {

void flockfile(FILE* handle) noexcept {
  locked_stream = handle;
  pthread_mutex_t* const mutex = mutex_for_program(handle);
  mutex != nullptr ? void(pthread_mutex_lock(mutex)) : EDGEDSM_NEXT(flockfile)(handle);
}
int ftrylockfile(FILE* handle) noexcept {
  pthread_mutex_t* const mutex = mutex_for_program(handle);
  return mutex != nullptr ? pthread_mutex_trylock(mutex) : EDGEDSM_NEXT(ftrylockfile)(handle);
}
void funlockfile(FILE* handle) noexcept {
  locked_stream = nullptr;
  pthread_mutex_t* const mutex = mutex_for_program(handle);
  mutex != nullptr ? void(pthread_mutex_unlock(mutex)) : EDGEDSM_NEXT(funlockfile)(handle);
}

/// A caller that has locked the stream asks in order to write into the buffer itself, as GCC 16's
/// `std::print` does. The FILE that it holds has no buffer, for which the answer is 1.
std::size_t __fbufsize(FILE* handle) noexcept {  // NOLINT(bugprone-reserved-identifier)
  const bool is_elsewhere =
      is_shared(handle) || (this_node.number != 0 && is_standard_or_null(handle));
  if (handle == locked_stream && is_elsewhere) return 1;
  static constexpr Signature signature{Where::node_zero, Result::value, {parameters::stream}};
  return carry("__fbufsize", NextSymbol<"__fbufsize">::get(), signature, registers_of(handle));
}

}  // extern "C"
