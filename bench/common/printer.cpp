#include "common/printer.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

std::vector<Figure> figures_of(const Measurement& measurement) {
  const double rate = static_cast<double>(measurement.operations) / measurement.seconds;
  std::vector<Figure> figures{
      {"mb_per_s", rate * static_cast<double>(measurement.bytes) / 1e6, "MB/s"},
      {"ops_per_s", rate, "ops/s"}};
  figures.insert(figures.end(), measurement.figures.begin(), measurement.figures.end());
  return figures;
}

std::string as_json(const std::string& mode, const Measurement& measurement) {
  Json line;
  line["mode"] = mode;
  line["op"] = measurement.operation;
  line["bytes"] = measurement.bytes;
  line["operations"] = measurement.operations;
  line["seconds"] = measurement.seconds;
  line["checked"] = measurement.checked;
  for (const Figure& figure : figures_of(measurement)) {
    line[Json::json_pointer("/" + figure.key)] = std::round(figure.value * 1e6) / 1e6;
  }
  return line.dump();
}

}  // namespace

void Printer::print(const Measurement& measurement) {
  if (options_.json) {
    fmt::print("{}\n", as_json(options_.mode, measurement));
  } else {
    std::string headings = fmt::format("{:>8}", "bytes");
    std::string row = fmt::format("{:>8}", measurement.bytes);
    for (const auto& [key, value, heading] : figures_of(measurement)) {
      if (heading.empty()) continue;
      headings += fmt::format(" {:>9}", heading);
      row += fmt::format(" {:>9.{}f}", value, value >= 1000 ? 0 : value >= 10 ? 1 : 2);
    }
    if (!std::exchange(headed_, true)) {
      fmt::print("{}, {}{}\n{}\n", options_.mode, measurement.operation,
                 measurement.checked ? "" : ", payload NOT checked", headings);
    }
    fmt::print("{}\n", row);
  }
  std::fflush(stdout);
}

}  // namespace bench
