// Whatever the reader accepts must be a matrix that the analysis can take.
#include <cstdint>
#include <cstdlib>

#include "analysis.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace splash;
  try {
    TextReader reader({reinterpret_cast<const char*>(bytes), size}, "matrix");
    const cholesky::Analysis analysis = cholesky::analyse(cholesky::read_harwell_boeing(reader));
    if (analysis.factor_entries < std::ssize(analysis.pattern.items)) std::abort();
  } catch (const InputError& error) {
    if (!std::string_view(error.what()).starts_with("matrix:")) std::abort();
  }
  return 0;
}
