// Any input gives either usable parameters or an error that names the file.
#include <cstdint>
#include <cstdlib>

#include "parameters.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    splash::TextReader input({reinterpret_cast<const char*>(bytes), size}, "input");
    // The first byte chooses between the two kinds of file.
    if (size > 0 && bytes[0] == ' ') {
      if (water::read_momenta(input, 2).size() != 18) std::abort();
    } else {
      const water::Parameters parameters = water::read_parameters(input);
      if (!(parameters.box() / parameters.cutoff >= 2)) std::abort();
    }
  } catch (const splash::InputError& error) {
    if (!std::string_view(error.what()).starts_with("input:")) std::abort();
  }
  return 0;
}
