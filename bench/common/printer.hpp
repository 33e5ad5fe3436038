// Prints measurements, as a table or as a JSON object a line.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/options.hpp"

namespace bench {

struct Figure {
  /// In JSON. A slash nests it, as in `cpu_percent/node0/check`.
  std::string key;
  double value;
  /// In the table, which leaves out a figure that has none.
  std::string heading;
};

struct Measurement {
  /// How the bytes were moved, as in `write`.
  std::string operation;
  std::size_t bytes = 0;
  /// That were delivered, in all directions.
  std::uint64_t operations = 0;
  double seconds = 0;
  /// Whether each delivered byte was compared with what was sent.
  bool checked = false;
  std::vector<Figure> figures;
};

class Printer {
 public:
  explicit Printer(const Options& options) : options_(options) {}
  void print(const Measurement& measurement);

 private:
  const Options& options_;
  bool headed_ = false;
};

}  // namespace bench
