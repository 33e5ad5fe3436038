// Calls whose answer is a struct, where the messenger's own have only a number.
#pragma once

#include "net/messenger.hpp"

namespace edgedsm {

class Answers {
 public:
  /// Part of a request: where its answer goes.
  struct Address {
    Caller caller;
    void* answer;
  };

  explicit Answers(Messenger& messenger) : messenger_(messenger) {
    messenger.on<Envelope>([this](NodeId, const Envelope& envelope, ConstBytes answer) {
      std::memcpy(envelope.to.answer, answer.data(), answer.size());
      messenger_.complete(*envelope.to.caller.call);
    });
  }

  /// Fills in the request's `from`, sends it, and waits.
  template <class Answer, class Request>
  Answer ask(NodeId to, Request request, ConstBytes body = {}, Flags flags = Flags::none) {
    const Booked waiting(messenger_.probe(), Activity::protocol);
    Call call;
    Answer answer{};
    request.from = {messenger_.caller(call), &answer};
    messenger_.send(to, request, body, flags);
    messenger_.wait(call);
    return answer;
  }

  template <class Answer>
  void give(Address to, const Answer& answer) {
    messenger_.send(to.caller.node, Envelope{to}, bytes_of(answer));
  }

 private:
  /// Followed by the answer.
  struct Envelope {
    static constexpr Kind kind = Kind::heap_answer;
    Address to;
  };

  Messenger& messenger_;
};

}  // namespace edgedsm
