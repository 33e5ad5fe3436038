#include "io/carry.hpp"

#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "base/failure.hpp"
#include "edgedsm/edgedsm.h"
#include "io/copies.hpp"
#include "io/streams.hpp"

namespace edgedsm::distribute {
namespace {

using Takes = Parameter::Kind;

template <class T>
T* pointer_in(Register word) {
  return reinterpret_cast<T*>(word);
}

std::size_t bytes_at(const Parameter& parameter, Register address, const Registers& given) {
  if (parameter.kind == Takes::text) return std::strlen(pointer_in<char>(address)) + 1;
  if (parameter.count == Parameter::none) return parameter.bytes;
  Register count = given[parameter.count];
  if (parameter.count_type == Parameter::Count::pointer_to_integer)
    count = count != 0 ? *pointer_in<socklen_t>(count) : 0;
  if (parameter.count_type != Parameter::Count::size) count = std::max(static_cast<int>(count), 0);
  return parameter.bytes * count *
         (parameter.other_count != Parameter::none ? given[parameter.other_count] : 1);
}

void require_parts(const char* name, const iovec* parts, std::size_t count) {
  require_everywhere(name, parts);
  for (const iovec& part : std::span(parts, parts != nullptr ? count : 0)) {
    if (part.iov_len != 0) require_everywhere(name, part.iov_base);
  }
}

/// For a call from another node: what cannot travel in a copy must be there already.
void check_reach(const char* name, const Signature& signature, const Registers& given) {
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Parameter& parameter = signature.parameters[at];
    if (parameter.kind == Takes::kept) require_everywhere(name, pointer_in<void>(given[at]));
    if (parameter.kind == Takes::vectors)
      require_parts(name, pointer_in<iovec>(given[at]),
                    std::max(static_cast<int>(given[parameter.count]), 0));
    if (parameter.kind == Takes::message && given[at] != 0) {
      const msghdr& message = *pointer_in<msghdr>(given[at]);
      for (const void* part :
           {static_cast<const void*>(&message), static_cast<const void*>(message.msg_name),
            static_cast<const void*>(message.msg_control)})
        require_everywhere(name, part);
      require_parts(name, message.msg_iov, message.msg_iovlen);
    }
  }
}

/// Gives `call` the arguments, with a `Copy` in place of each buffer or text that `needs_copy`.
template <class Copy>
Register with_copies(const Signature& signature, const Registers& given, auto needs_copy,
                     auto call) {
  std::array<std::optional<Copy>, 6> copies;
  Registers passed = given;
  for (std::size_t at = 0; at < given.size(); ++at) {
    const Parameter& parameter = signature.parameters[at];
    if ((parameter.kind != Takes::buffer && parameter.kind != Takes::text) || given[at] == 0 ||
        !needs_copy(parameter, pointer_in<void>(given[at])))
      continue;
    copies[at].emplace(pointer_in<void>(given[at]), bytes_at(parameter, given[at], given));
    passed[at] = reinterpret_cast<Register>(copies[at]->data());
  }
  const Register result = call(passed);
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (copies[at] && result == passed[at]) return given[at];
  }
  return result;
}

/// On node 0. Equal strings share a copy, so that a loop of calls does not fill the heap.
char* lasting_copy(const char* text) {
  static auto& copies = *new std::map<std::string, char*, std::less<>>;
  static std::mutex mutex;
  {
    const std::scoped_lock lock(mutex);
    if (const auto known = copies.find(text); known != copies.end()) return known->second;
  }
  char* const copy = shared_text(text);
  const std::scoped_lock lock(mutex);
  copies.emplace(text, copy);
  return copy;
}

Register shared_result(Result kind, Register result, const Signature& signature,
                       const Registers& passed) {
  if (kind == Result::value || result == 0 || is_everywhere(pointer_in<void>(result)))
    return result;
  // The registers beyond the call's own arguments may hold anything.
  for (std::size_t at = 0; at < passed.size(); ++at) {
    if (passed[at] == result && signature.parameters[at].kind != Takes::value) return result;
  }
  const int error = errno;
  void* shared = nullptr;
  if (kind == Result::new_stream) shared = make_handle(pointer_in<FILE>(result));
  if (kind == Result::lasting_text) shared = lasting_copy(pointer_in<char>(result));
  if (kind == Result::new_text) {
    shared = shared_text(pointer_in<char>(result));
    std::free(pointer_in<void>(result));
  }
  errno = error;
  return reinterpret_cast<Register>(shared);
}

/// On a private stack.
Register call_on_private_copies(void* function, const Signature& signature, Result kind,
                                const Registers& given) {
  return with_copies<PrivateCopy>(
      signature, given,
      [](const Parameter& parameter, void* address) {
        return !parameter.safe_if_shared && is_shared(address);
      },
      [&](const Registers& passed) {
        return shared_result(kind, call_with(function, passed), signature, passed);
      });
}

/// Runs `call` on node 0 with arguments that mean the same there.
Register send_to_node_zero(const char* name, const Signature& signature, const Registers& given,
                           auto call) {
  const auto send = [&](const Registers& passed) {
    Register result = 0;
    on_node_zero([&] { result = call(passed); });
    return result;
  };
  if (this_node.number == 0) return send(given);
  check_reach(name, signature, given);
  return with_copies<SharedCopy>(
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
    const Register result = call_on_private_copies(function, signature, signature.result, passed);
    if (const int now = closes || stream == nullptr ? 0 : end_and_error_of(stream)) flags = now;
    return signature.result == Result::new_stream && result == passed[at] ? given[at] : result;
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
  if (this_node.nodes == 1) return call_with(function, given);
  bool here = signature.where == Where::own_node;
  for (std::size_t at = 0; at < given.size(); ++at) {
    if (signature.parameters[at].kind < Takes::stream) continue;
    FILE* const handle = pointer_in<FILE>(given[at]);
    if (is_shared(handle) || (must_carry() && is_standard_or_null(handle)))
      return carry_on_stream(name, function, signature, given, at);
    here = true;  // a library opened it for itself
  }
  if (!must_carry()) return call_with(function, given);
  if (here)
    return on_private_stack(
        [&] { return call_on_private_copies(function, signature, Result::value, given); });
  return send_to_node_zero(name, signature, given, [&](const Registers& passed) {
    return call_on_private_copies(function, signature, signature.result, passed);
  });
}

}  // namespace edgedsm::distribute
