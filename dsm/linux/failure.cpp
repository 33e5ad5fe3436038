#include "base/failure.hpp"

// Not only core.h: Clang names `vformat_to` differently, and cannot use a libfmt that GCC built.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "linux/process.hpp"
#include "linux/stacks.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {
namespace {

class Line {
 public:
  void append(fmt::string_view format, fmt::format_args arguments) {
    const std::size_t room = text_.size() - size_;
    size_ += std::min(room, fmt::vformat_to_n(text_.data() + size_, room, format, arguments).size);
  }
  std::string_view text() const { return {text_.data(), size_}; }

 private:
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

}  // namespace

void fail(std::string_view cause) {
  // From a shared stack, the message's own system calls would be taken for the program's.
  if (in_program()) on_private_stack([cause] { fail(cause); });
  if (process.runtime != nullptr) process.last_words();
  if (process.job != nullptr) process.job->fail(cause);
  say("{}", cause);
  _exit(1);
}

void vfail(fmt::string_view format, fmt::format_args arguments) {
  Line line;
  line.append(format, arguments);
  fail(line.text());
}

void vsay(fmt::string_view format, fmt::format_args arguments) {
  Line line;
  const std::size_t node = process.job != nullptr ? index(process.job->self()) : 0;
  line.append("edgedsm: node {}: ", fmt::make_format_args(node));
  line.append(format, arguments);
  line.append("\n", {});
  [[maybe_unused]] const auto written =
      write(STDERR_FILENO, line.text().data(), line.text().size());
}

void fail_errno(std::string_view what) { fail_with("{}: {}", what, strerrordesc_np(errno)); }

void park() {
  for (;;) pause();
}

}  // namespace edgedsm
