// Any input gives either usable parameters or an error that names the file.
#include <cstdint>
#include <cstdlib>

#include "parameters.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  try {
    splash::TextReader input({reinterpret_cast<const char*>(bytes), size}, "input");
    const int terms = fmm::read_parameters(input).terms();
    if (terms < 1 || terms > fmm::most_terms) std::abort();
  } catch (const splash::InputError& error) {
    if (!std::string_view(error.what()).starts_with("input:")) std::abort();
  }
  return 0;
}
