// `warn`, `error`, `syslog` and their kin. The text is made on the caller's node, and node 0's C
// library adds what it would to it.
#include <err.h>
#include <error.h>
#include <netdb.h>
#include <syslog.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "io/carry.hpp"
#include "io/define.hpp"
#include "io/variables.hpp"

namespace edgedsm::distribute {
namespace {

using Text = std::unique_ptr<char, void (*)(void*)>;

Text formatted(const char* format, va_list arguments) {
  const int error = errno;
  char* text = nullptr;
  if (format != nullptr && vasprintf(&text, format, arguments) < 0) text = nullptr;
  errno = error;
  return {text, std::free};
}

/// The arguments are values, or texts that mean the same on every node.
constexpr Signature report_signature{Where::node_zero_with_state};

template <SymbolName name>
int report(auto... arguments) {
  carry(name.text, NextSymbol<name>::get(), report_signature, registers_of(arguments...));
  return 0;
}

/// "%s" lies in this library, at the same address on every node.
template <SymbolName name>
int report_text(const Text& text, auto... first) {
  return report<name>(first..., text != nullptr ? "%s" : nullptr, text.get());
}

int exit_if(int status, int /*reported*/) {
  if (status != 0) std::exit(status);
  return 0;
}
[[noreturn]] int exit_with(int status, int /*reported*/) { std::exit(status); }

template <SymbolName name>
int report_error(int status, const Text& text, auto... first) {
  std::fflush(program_stdout());
  return exit_if(status, report_text<name>(text, 0, first...));
}

}  // namespace

// These return nothing, so what is left in the register for a result does no harm.
// NOLINTBEGIN(bugprone-reserved-identifier)
DEFINE_BOTH(warn, vwarn, report_text<"warn">(formatted(format, rest)), const char* format)
DEFINE_BOTH(warnx, vwarnx, report_text<"warnx">(formatted(format, rest)), const char* format)
DEFINE_BOTH(err, verr, exit_with(status, report_text<"warn">(formatted(format, rest))), int status,
            const char* format)
DEFINE_BOTH(errx, verrx, exit_with(status, report_text<"warnx">(formatted(format, rest))),
            int status, const char* format)
DEFINE_VARIADIC(error, report_error<"error">(status, formatted(format, rest), number), int status,
                int number, const char* format)
DEFINE_VARIADIC(error_at_line,
                report_error<"error_at_line">(status, formatted(format, rest), number,
                                              must_carry() ? lasting_copy(file) : file, line),
                int status, int number, const char* file, unsigned line, const char* format)
DEFINE_BOTH(syslog, vsyslog, report_text<"syslog">(formatted(format, rest), priority), int priority,
            const char* format)
DEFINE_BOTH(__syslog_chk, __vsyslog_chk, report_text<"syslog">(formatted(format, rest), priority),
            int priority, int /*checks*/, const char* format)
// NOLINTEND(bugprone-reserved-identifier)

// `h_errno` is the caller's own.
DEFINE(void, herror, const char* prefix) {
  const bool has_prefix = prefix != nullptr && *prefix != '\0';
  dprintf(STDERR_FILENO, "%s%s%s\n", has_prefix ? prefix : "", has_prefix ? ": " : "",
          hstrerror(h_errno));
}

}  // namespace edgedsm::distribute
