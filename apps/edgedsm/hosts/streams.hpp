// The launcher's own stdin, stdout and stderr, as remote nodes use them.
//
// Other processes share these, so they stay blocking, and are touched only when `poll` allows.
#pragma once

#include <deque>

#include "hosts/line.hpp"

namespace edgedsm::command {

class InputRelay {
 public:
  void prepare_wait(std::vector<pollfd>& polled) const;
  void forward(Line& line);
  void on_taken(std::size_t bytes) { under_way_ -= bytes; }

 private:
  bool wants_more() const;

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
