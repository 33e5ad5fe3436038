/* MultiEdge, as far as coherence can tell: an operation is performed exactly once, at any later
 * time, and only fences order it against others from the same node to the same peer. Loss is a
 * long delay. The including file defines `perform(from, to, op)`. */

#define BACKWARD 1
#define FORWARD 2
#define FENCES(backward, forward) ((backward) * BACKWARD | (forward) * FORWARD)
#define IN_FLIGHT 12

typedef Operation { mtype kind; byte fences; byte place; byte value }
typedef Connection { Operation pending[IN_FLIGHT]; byte count }

Connection connection[NODES * NODES];
hidden byte shifted;

#define BETWEEN(from, to) connection[(from) * NODES + (to)]
#define NEXT(from, to) BETWEEN(from, to).pending[BETWEEN(from, to).count]

inline issue(origin, target, new_kind, new_fences, new_place, new_value) {
  assert(BETWEEN(origin, target).count < IN_FLIGHT);
  NEXT(origin, target).kind = new_kind;
  NEXT(origin, target).fences = new_fences;
  NEXT(origin, target).place = new_place;
  NEXT(origin, target).value = new_value;
  BETWEEN(origin, target).count++
}

#define OPERATION(at) BETWEEN(from, to).pending[at]

/* Performs any one operation that the fences allow. */
inline deliver(from, to, chosen) {
  do
  :: chosen == 0 || !(OPERATION(chosen).fences & BACKWARD) -> break
  :: chosen + 1 < BETWEEN(from, to).count && !(OPERATION(chosen).fences & FORWARD) -> chosen++
  :: else -> chosen = 0; break
  od;
  skip; /* a break may not lead into a d_step */
  d_step {
    perform(from, to, OPERATION(chosen));
    BETWEEN(from, to).count--;
    for (shifted : chosen .. BETWEEN(from, to).count - 1) {
      OPERATION(shifted).kind = OPERATION(shifted + 1).kind;
      OPERATION(shifted).fences = OPERATION(shifted + 1).fences;
      OPERATION(shifted).place = OPERATION(shifted + 1).place;
      OPERATION(shifted).value = OPERATION(shifted + 1).value
    }
    NEXT(from, to).kind = 0;
    NEXT(from, to).fences = 0;
    NEXT(from, to).place = 0;
    NEXT(from, to).value = 0;
    chosen = 0
  }
}
