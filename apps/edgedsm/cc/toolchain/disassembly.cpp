#include "cc/toolchain/disassembly.hpp"

#include <algorithm>
#include <sstream>

#include "cc/toolchain/stand_in.hpp"

namespace edgedsm::toolchain {

void for_each_instruction(const std::string& program,
                          const std::function<void(const Instruction&)>& visit) {
  std::istringstream lines(
      output_of({.words = {"objdump", "-d", "-C", "--no-show-raw-insn", "--", program},
                 .advice = "install binutils"}));
  std::string function;
  for (std::string line; std::getline(lines, line);) {
    if (line.ends_with(">:") && !line.starts_with(' ')) {
      function = line.substr(line.find('<') + 1);
      function.resize(function.size() - 2);
    }
    const std::size_t colon = line.find(":\t");
    if (colon == line.npos) continue;
    visit({std::strtoull(line.c_str(), nullptr, 16), function,
           std::string_view(line).substr(colon + 2)});
  }
}

// The map has a line "[SECTION] ADDRESS SIZE FILE" for each piece of code.
std::string object_at(std::uint64_t address, const std::string& map) {
  std::istringstream lines(map);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields(line.substr(std::min(line.find(" 0x"), line.size())));
    std::uint64_t start = 0;
    std::uint64_t bytes = 0;
    std::string file;
    // A symbol's line has a name in place of the size, and that may begin with hexadecimal digits.
    if ((fields >> std::hex >> start >> std::ws).peek() != '0') continue;
    fields >> bytes >> std::ws;
    // Sections that are not loaded start at zero.
    if (line.starts_with(' ') && std::getline(fields, file) && start != 0 &&
        address - start < bytes) {
      return file;
    }
  }
  return "an unknown object";
}

}  // namespace edgedsm::toolchain
