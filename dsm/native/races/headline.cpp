// One line for each race: the variable, and each side's worker and source line.
// It is written inside the sanitizer's report, which holds the allocator's locks: so no malloc.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <string_view>

#include "edgedsm/edgedsm.h"
#include "label.hpp"
#include "sanitizer.hpp"

namespace edgedsm::native::detector {
namespace {

using Trace = std::array<void*, 32>;

constinit std::atomic<int> races{0};

class Line {
 public:
  template <class... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    const std::size_t room = text_.size() - 1 - size_;
    size_ += std::min(
        room,
        fmt::format_to_n(&text_[size_], room, format, std::forward<Arguments>(arguments)...).size);
  }

  void print() {
    // A name must not steer the terminal.
    std::replace_if(
        text_.data(), &text_[size_],
        [](unsigned char letter) { return letter < ' ' || letter == 127; }, '?');
    text_[size_] = '\n';
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, text_.data(), size_ + 1);
  }

 private:
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

bool is_programs_own(std::string_view frame) {
  constexpr std::array others{
      "<null>",        "/libtsan.",     "/libedgedsm-races.", "/libsanitizer/",
      "/include/c++/", "/usr/include/", "edgedsm/edgedsm.hpp"};
  return std::ranges::none_of(others,
                              [&](const char* part) { return frame.find(part) != frame.npos; });
}

/// The innermost frame in the program's own source.
void add_place(Line& line, const Trace& trace) {
  for (void* const call : trace) {
    if (call == nullptr) break;
    std::array<char, 8192> frames{};
    __sanitizer_symbolize_pc(call, "%m %s:%l", frames.data(), frames.size() - 1);
    for (const char* next = frames.data(); *next != '\0'; next += std::strlen(next) + 1) {
      const std::string_view frame = next;
      const std::size_t slash = frame.rfind('/');
      if (is_programs_own(frame)) {
        const std::size_t space = frame.find(' ', slash);
        return line.add("{}", frame.substr((space != frame.npos ? space : slash) + 1));
      }
    }
  }
  line.add("an unknown line");
}

void add_worker(Line& line, void* report, int threads, int wanted) {
  if (wanted == 0) return line.add("worker 0");
  for (int at = 0; at < threads; ++at) {
    int thread = 0;
    int unused = 0;
    std::uint64_t system_id = 0;
    const char* name = nullptr;
    Trace trace{};
    __tsan_get_report_thread(report, at, &thread, &system_id, &unused, &name, &unused, trace.data(),
                             trace.size());
    if (thread == wanted && name != nullptr && *name != '\0') return line.add("{}", name);
  }
  line.add("thread {}", wanted);
}

void add_variable(Line& line, void* report, void* address) {
  const char* type = nullptr;
  void* unused_address = nullptr;
  std::uintptr_t start = 0;
  std::size_t bytes = 0;
  int unused = 0;
  Trace trace{};
  __tsan_get_report_loc(report, 0, &type, &unused_address, &start, &bytes, &unused, &unused,
                        &unused, trace.data(), trace.size());
  const std::string_view kind = type;
  const std::uintptr_t offset = std::max(reinterpret_cast<std::uintptr_t>(address), start) - start;
  if (kind == "global") {
    std::array<char, 256> name{};
    __sanitizer_symbolize_global(address, "%g", name.data(), name.size());
    line.add(" on `{}`", name.data());
    if (start != 0 && offset != 0) line.add(" + {}", offset);
  } else if (kind == "heap") {
    Label label{};
    if (bytes > sizeof label)
      std::memcpy(&label, reinterpret_cast<const void*>(start + bytes - sizeof label),
                  sizeof label);
    label.name.back() = '\0';
    line.add(" on byte {} of ", offset);
    label.seal == Label::seal_of(start) && label.name[0] != '\0'
        ? line.add("`{}`,", label.name.data())
        : line.add("the block");
    line.add(" allocated at ");
    add_place(line, trace);
  } else {
    line.add(" on a thread's {}", kind == "stack" ? "stack" : "own data");
  }
}

}  // namespace

void sum_up() {
  const int count = races;
  fmt::print(
      stderr,
      "edgedsm: --races: {} data race{} reported; the job's {} slots were threads of one process\n",
      count, count == 1 ? "" : "s", edsm_slots());
}

}  // namespace edgedsm::native::detector

void edgedsm_race_headline(void* report) {
  using namespace edgedsm::native::detector;
  const char* description = nullptr;
  int unused = 0;
  int accesses = 0;
  int locations = 0;
  int threads = 0;
  Trace trace{};
  __tsan_get_report_data(report, &description, &unused, &unused, &accesses, &locations, &unused,
                         &threads, &unused, trace.data(), trace.size());
  if (accesses == 0) return;
  ++races;
  Line line;
  line.add("edgedsm: data race");
  for (int at = 0; at < accesses; ++at) {
    int thread = 0;
    int writes = 0;
    void* address = nullptr;
    trace = {};
    __tsan_get_report_mop(report, at, &thread, &address, &unused, &writes, &unused, trace.data(),
                          trace.size());
    if (at == 0 && locations != 0) add_variable(line, report, address);
    line.add("{} ", at == 0 ? ":" : ", and");
    add_worker(line, report, threads, thread);
    line.add(" {} at ", writes != 0 ? "writes" : "reads");
    add_place(line, trace);
  }
  line.print();
}
