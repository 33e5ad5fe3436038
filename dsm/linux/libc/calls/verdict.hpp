// The allow-list: whether a distributed program may use a symbol of glibc or libstdc++ as it is.
// Those that libedgedsm-distribute.so defines need no verdict.
#pragma once

#include <cstdint>
#include <string_view>

namespace edgedsm {

struct Import {
  std::string_view name;
  /// As in "libc.so.6" and "GLIBC_2.34". Both are empty if the importer asks for no version.
  std::string_view library;
  std::string_view version;

  /// Whether it comes from the C library proper, and not from its mathematics.
  bool is_from_libc() const;
};

struct Verdict {
  enum class Works : std::uint8_t { everywhere, on_one_node, nowhere };

  Works works = Works::everywhere;
  /// Unless it works everywhere: why not, and what does.
  std::string_view reason;
};

Verdict verdict_on(const Import& import);

}  // namespace edgedsm
