// Names from the program's own executable: its variables, and its source lines.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace edgedsm {

std::string demangled(const char* name);

/// It loads elfutils' libdw, and throws if that is missing.
class Symbols {
 public:
  explicit Symbols(std::uintptr_t load_address);
  ~Symbols();

  void for_each_variable(const std::function<void(std::uintptr_t address, std::size_t bytes,
                                                  std::string_view name)>& visit) const;
  /// As in `main._omp_fn.0`, followed by ` (heat.c:12)` if there is debug information.
  std::string function_at(std::uintptr_t address);
  struct Site {
    /// `heat.c:12`; or `main+0x2f` without debug information, and then there is no `function`.
    std::string place;
    std::string function;
  };
  /// The innermost call on this thread's stack that is in the program's own source.
  Site caller(std::string_view otherwise = "(allocated by a library)");
  /// The place of one instruction; empty if it is not the program's own.
  std::string line_of(std::uintptr_t instruction);

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace edgedsm
