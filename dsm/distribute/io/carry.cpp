#include "io/carry.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <clocale>
#include <optional>
#include <span>

#include "base/failure.hpp"
#include "io/copies.hpp"
#include "io/streams.hpp"
#include "io/variables.hpp"
#include "mappings/file_call.hpp"

namespace edgedsm::distribute {
namespace {

using Takes = Parameter::Kind;

void require_parts(const char* name, const iovec* parts, std::size_t count) {
  require_everywhere(name, parts);
  for (const iovec& part : std::span(parts, parts != nullptr ? count : 0)) {
    if (part.iov_len != 0) require_everywhere(name, part.iov_base);
  }
}

void require_message(const char* name, const msghdr& message) {
  for (const void* part :
       {static_cast<const void*>(&message), static_cast<const void*>(message.msg_name),
        static_cast<const void*>(message.msg_control)})
    require_everywhere(name, part);
  require_parts(name, message.msg_iov, message.msg_iovlen);
}

void require_words(const char* name, char* const* words) {
  require_everywhere(name, static_cast<const void*>(words));
  for (; *words != nullptr; ++words) require_everywhere(name, *words);
}

/// For a call from another node: what cannot travel in a copy must be there already.
void check_reach(const char* name, const Signature& signature, const Registers& given) {
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Parameter& parameter = signature.parameters[at];
    if (given[at] == 0) continue;
    const std::size_t count = parameter.count != Parameter::none
                                  ? std::max(static_cast<int>(given[parameter.count]), 0)
                                  : 1;
    if (parameter.kind == Takes::kept || parameter.kind == Takes::cursor)
      require_everywhere(name, pointer_in<void>(given[at]));
    if (parameter.kind == Takes::cursor) require_everywhere(name, *pointer_in<void*>(given[at]));
    if (parameter.kind == Takes::words) require_words(name, pointer_in<char*>(given[at]));
    if (parameter.kind == Takes::vectors) require_parts(name, pointer_in<iovec>(given[at]), count);
    if (parameter.kind != Takes::message) continue;
    // An `mmsghdr` begins with its `msghdr`.
    for (const mmsghdr& each : std::span(pointer_in<mmsghdr>(given[at]), count))
      require_message(name, each.msg_hdr);
  }
}

/// Runs `call` on node 0 with arguments that mean the same there.
Register send_to_node_zero(const char* name, const Signature& signature, const Registers& given,
                           auto call) {
  const auto send = [&](const Registers& passed) {
    Register result = 0;
    const locale_t locale = uselocale(nullptr);
    on_node_zero([&] {
      uselocale(locale);
      std::optional<ProgramsVariables> variables;
      if (signature.where == Where::node_zero_with_state) variables.emplace();
      result = call(passed);
    });
    return result;
  };
  if (this_node.number == 0) return send(given);
  check_reach(name, signature, given);
  return with_copies<SharedRoom>(
      signature, given, [](const Parameter&, void* address) { return !is_everywhere(address); },
      send);
}

/// Empty if node 0 answers that some thread has used `flockfile`.
std::optional<Register> send_unless_taking_turns(const char* name, const Signature& signature,
                                                 const Registers& given, FILE* handle, auto call) {
  bool called = false;
  const Register result = send_to_node_zero(name, signature, given, [&](const Registers& passed) {
    FILE* const stream = stream_of(handle);
    EDGEDSM_NEXT(flockfile)(stream);
    called = !streams_take_turns;
    const Register returned = called ? call(passed) : 0;
    EDGEDSM_NEXT(funlockfile)(stream);
    return returned;
  });
  if (called) return result;
  streams_take_turns = true;
  return std::nullopt;
}

Register carry_on_stream(const char* name, void* function, const Signature& signature,
                         const Registers& given, std::size_t at) {
  FILE* const handle = pointer_in<FILE>(given[at]);
  const bool closes = signature.parameters[at].kind == Takes::last_use_of_stream;
  int flags = 0;
  const auto call = [&](Registers passed) {
    FILE* const stream = stream_of(handle);
    passed[at] = reinterpret_cast<Register>(stream);
    const FileCall on_mapped_files(name, passed, stream);
    const Register result = call_on_private_copies(function, signature, passed);
    if (const int now = closes || stream == nullptr ? 0 : end_and_error_of(stream)) flags = now;
    return stream != nullptr && result == passed[at] ? given[at] : result;  // as `freopen` does
  };
  std::optional<Register> result;
  if (!must_carry()) {
    if (this_node.number != 0)
      fail_with("{} on a stream of the program's, by a library's own thread", name);
    result = call(given);
  } else if (!streams_take_turns && !closes && handle != nullptr) {
    result = send_unless_taking_turns(name, signature, given, handle, call);
  }
  if (!result) {
    const StreamTurn turn(handle);
    result = send_to_node_zero(name, signature, given, call);
  }
  if (!closes) show_end_and_error(handle, flags);
  if (closes) free_handle(handle);
  return *result;
}

}  // namespace

void require_everywhere(const char* name, const void* address) {
  if (address == nullptr || is_everywhere(address)) return;
  fail_with(
      "{} runs on node 0, and cannot take {}, which is private to this node: give it a copy from "
      "malloc",
      name, address);
}

Register carry_slowly(const char* name, void* function, const Signature& signature,
                      const Registers& given) {
  if (function == nullptr)
    fail_with("{} is in none of the shared libraries that the program is linked with", name);
  bool here = signature.where == Where::own_node;
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (signature.parameters[at].kind < Takes::stream) continue;
    FILE* const handle = pointer_in<FILE>(given[at]);
    if (is_shared(handle) || (must_carry() && is_standard_or_null(handle)))
      return carry_on_stream(name, function, signature, given, at);
    here = true;  // a library opened it for itself
  }
  if (!must_carry()) return signature.call(function, given);
  if (here)
    return on_private_stack([&] { return call_on_private_copies(function, signature, given); });
  return send_to_node_zero(name, signature, given, [&](const Registers& passed) {
    const FileCall on_mapped_files(name, passed, nullptr);
    return call_on_private_copies(function, signature, passed);
  });
}

}  // namespace edgedsm::distribute
