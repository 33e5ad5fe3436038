// The launcher's own stdin, stdout and stderr, as remote nodes use them.
//
// Other processes share these, so they stay blocking, and are touched only when `poll` allows.
#pragma once

#include <deque>
#include <span>

#include "hosts/line.hpp"

namespace edgedsm::command {

/// What node 0 does not read is left in a file or a pipe for whoever reads it next, as in the lab.
/// So the relay only looks ahead in those, and consumes bytes when node 0 has read them.
class InputRelay {
 public:
  InputRelay();
  /// A pipe can be looked into only from its front, so nothing follows until that has been read.
  bool is_paced() const { return source_ == Source::pipe; }
  void prepare_wait(std::vector<pollfd>& polled) const;
  void forward(Line& line);
  void on_taken(std::size_t bytes);

 private:
  enum class Source { file, pipe, other };

  bool wants_more() const;
  /// As `read`.
  ssize_t look_ahead(std::span<char> buffer) const;

  Source source_ = Source::other;
  bool ended_ = false;
  std::size_t under_way_ = 0;
};

class OutputRelay {
 public:
  /// `line` is told when the bytes have been written, and must live until then.
  void add(Line& line, int stream, std::string bytes);
  bool empty() const { return pieces_.empty(); }
  void prepare_wait(std::vector<pollfd>& polled) const;
  /// If a stream cannot be written, throws once and drops all that is meant for it.
  void flush();

 private:
  struct Piece {
    Line* line;
    int stream;
    std::string bytes;
    std::size_t written = 0;
  };

  std::deque<Piece> pieces_;
  /// A bit a stream.
  unsigned broken_ = 0;
};

}  // namespace edgedsm::command
