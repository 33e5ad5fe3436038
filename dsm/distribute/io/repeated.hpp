// Calls that change a state of which each node has its own, such as the locale.
#pragma once

#include "linux/libc/signature.hpp"

namespace edgedsm::distribute {

/// What a call does to the state that an earlier call of the same function has left.
enum class Effect : bool { adds, replaces };

/// Has every node run `call` on a private stack before it runs any of the program's code that comes
/// after this. Pointers among the arguments must stay valid for good.
///
/// A program often makes such a call first thing. It then only goes on a list, because a message to
/// another node would end the time in which node 0 has shared memory to itself, with no faults.
void repeat_on_every_node(void (*call)(const Registers&), const Registers& arguments,
                          Effect effect = Effect::adds);

}  // namespace edgedsm::distribute
