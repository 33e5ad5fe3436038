// `syscall`, with arguments that may be in shared memory. The tables describe most system calls,
// under the name of the C library's function.
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "base/failure.hpp"
#include "linux/libc/bounce.hpp"
#include "linux/libc/rows.hpp"
#include "linux/process.hpp"

namespace edgedsm {
namespace {

struct SystemCall {
  long number;
  const char* name;
};
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr SystemCall system_calls[]{
#include "system_call_names.inc"
};

struct NamedSignature {
  std::string_view name;
  Signature signature;
};

namespace described {
using namespace parameters;
#define EDGEDSM_ROW(where, result, name, ...) {#name, {Where::where, nullptr, {{__VA_ARGS__}}}},
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
constexpr NamedSignature rows[]{
#include "linux/libc/calls/kernel.inc"
// The kernel's own rows come first.
#include "linux/libc/calls/descriptors.inc"
#include "linux/libc/calls/paths.inc"
#include "linux/libc/calls/process.inc"
};
#undef EDGEDSM_ROW
}  // namespace described

using SignaturesByNumber = std::unordered_map<long, Signature>;

const SignaturesByNumber* index_by_number() {
  auto* const index = new SignaturesByNumber;  // for as long as the process lives
  for (const SystemCall& call : system_calls) {
    const auto* const row =
        std::ranges::find(described::rows, std::string_view(call.name), &NamedSignature::name);
    if (row == std::end(described::rows)) continue;
    Signature& signature = (*index)[call.number] = row->signature;
    signature.system_call = call.number;
    // No wrapper that is written by hand sees these.
    for (Parameter& parameter : signature.parameters) parameter.safe_if_shared = false;
  }
  return index;
}
const SignaturesByNumber* const signatures_by_number = index_by_number();

/// The wrappers of the calls whose buffers lie behind another pointer.
std::optional<long> transfer_vectors(long number, const Registers& given) {
  const auto file = static_cast<int>(given[0]);
  const auto* const parts = pointer_in<iovec>(given[1]);
  const auto third = static_cast<int>(given[2]);
  const auto offset = static_cast<off_t>(given[3]);
  switch (number) {
    case SYS_readv:
      return readv(file, parts, third);
    case SYS_writev:
      return writev(file, parts, third);
    case SYS_preadv:
      return preadv(file, parts, third, offset);
    case SYS_pwritev:
      return pwritev(file, parts, third, offset);
    case SYS_preadv2:
      return preadv2(file, parts, third, offset, static_cast<int>(given[5]));
    case SYS_pwritev2:
      return pwritev2(file, parts, third, offset, static_cast<int>(given[5]));
    case SYS_sendmsg:
      return sendmsg(file, pointer_in<msghdr>(given[1]), third);
    case SYS_recvmsg:
      return recvmsg(file, pointer_in<msghdr>(given[1]), third);
    case SYS_sendmmsg:
      return sendmmsg(file, pointer_in<mmsghdr>(given[1]), third, static_cast<int>(given[3]));
    case SYS_recvmmsg:
      return recvmmsg(file, pointer_in<mmsghdr>(given[1]), third, static_cast<int>(given[3]),
                      pointer_in<timespec>(given[4]));
    default:
      return std::nullopt;
  }
}

long make_system_call(long number, const Registers& given) {
  void* const function = NextSymbol<"syscall">::get();
  const Signature undescribed{.system_call = number};
  if (process.memory == nullptr) return static_cast<long>(undescribed.call(function, given));
  if (const std::optional<long> result = transfer_vectors(number, given)) return *result;
  const Signature* const signature = signature_of_system_call(number);
  const auto result = static_cast<long>(bounce::call_as_described(
      "syscall", function, signature != nullptr ? *signature : undescribed, given));
  const auto shared = [](Register word) { return bounce::is_shared(pointer_in<void>(word)); };
  const bool took_no_copy = signature == nullptr || number == SYS_futex;
  if (result == -1 && errno == EFAULT && took_no_copy && std::ranges::any_of(given, shared)) {
    fail_with("the system call {} cannot take a pointer into shared memory",
              name_of_system_call(number));
  }
  return result;
}

}  // namespace

const Signature* signature_of_system_call(long number) {
  if (signatures_by_number == nullptr) return nullptr;
  const auto known = signatures_by_number->find(number);
  return known != signatures_by_number->end() ? &known->second : nullptr;
}

const char* name_of_system_call(long number) {
  const auto* const call = std::ranges::find(system_calls, number, &SystemCall::number);
  return call != std::end(system_calls) ? call->name : "of an unknown number";
}

}  // namespace edgedsm

extern "C" long syscall(long number, ...) noexcept {
  va_list rest;
  va_start(rest, number);
  const edgedsm::Registers given = edgedsm::registers_from(rest);
  va_end(rest);
  return edgedsm::make_system_call(number, given);
}
