/* What the PARMACS macros expand to. MAIN_ENV and EXTERN_ENV include this; programs do not.
 * It compiles as C89 and later, and as C++. */
#ifndef EDGEDSM_PARMACS_H
#define EDGEDSM_PARMACS_H

/* PARMACS programs count on their environment for these. */
#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>
#ifndef PAGE_SIZE
#define PAGE_SIZE 4096
#endif

#include "edgedsm/edgedsm.h"

#ifdef __cplusplus
extern "C" {
#endif

void edsm_parmacs_start(void (*body)(void));
void edsm_parmacs_run(void (*body)(void), long workers);
/* Joins up to `workers` of those that the caller has started, oldest first. */
void edsm_parmacs_join(long workers);
/* Microseconds since 1970. */
unsigned long edsm_parmacs_clock(void);

void edsm_pause_set(long* flag);
void edsm_pause_clear(long* flag);
void edsm_pause_wait(long* flag);

/* 0 to `last`, each once; then -1, when all the workers have come for it. */
long edsm_next_subscript(long loop[2], long last, long workers);

/* Every fence passes through this lock. Weak, so that the program has one, among its statics. */
__attribute__((weak)) edsm_lock_t edsm_parmacs_fence;

#ifdef __cplusplus
}
template <class T>
T edsm_parmacs_value(const volatile T& object);
#define EDSM_PARMACS_TYPE(x) __typeof__(edsm_parmacs_value(x))
#else
/* The type of `x` without its qualifiers. */
#define EDSM_PARMACS_TYPE(x) __typeof__((void)0, x)
#endif

/* Initialises `count` locks, barriers or conditions. Only the native runtime uses their bytes. */
#ifdef EDGEDSM_NATIVE
#define EDSM_PARMACS_READY(first, count) \
  __builtin_memset((void*)(first), 0, (size_t)(count) * sizeof(long))
#else
#define EDSM_PARMACS_READY(first, count) ((void)(first), (void)(count))
#endif

/* Names an allocation in messages. */
#define EDSM_PARMACS_TEXT(x) #x
#define EDSM_PARMACS_PLACE(file, line) file ":" EDSM_PARMACS_TEXT(line)
#ifdef __FILE_NAME__
#define EDSM_PARMACS_HERE EDSM_PARMACS_PLACE(__FILE_NAME__, __LINE__)
#else
#define EDSM_PARMACS_HERE EDSM_PARMACS_PLACE(__FILE__, __LINE__)
#endif

#define EDSM_PARMACS_NO_MONITORS \
  _Pragma("GCC error \"EdgeDSM has no PARMACS monitors: use a lock and a condition variable\"")

/* Declares `name`, which holds a value of the type of `x` and gives its bits. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define EDSM_PARMACS_WORD(x, name) \
  union {                          \
    uint64_t bits;                 \
    EDSM_PARMACS_TYPE(x) value;    \
  } name = {0}
/* NOLINTEND(bugprone-macro-parentheses) */

#define EDSM_PARMACS_LOAD(x)                              \
  __extension__({                                         \
    EDSM_PARMACS_WORD(x, edsm_loaded);                    \
    edsm_loaded.bits = edsm_atomic_load(&(x), sizeof(x)); \
    edsm_loaded.value;                                    \
  })

#define EDSM_PARMACS_STORE(x, desired)                       \
  __extension__({                                            \
    EDSM_PARMACS_WORD(x, edsm_stored);                       \
    edsm_stored.value = (desired);                           \
    edsm_atomic_exchange(&(x), sizeof(x), edsm_stored.bits); \
  })

#define EDSM_PARMACS_CAS(x, expected, desired)                                                    \
  __extension__({                                                                                 \
    __typeof__(&(expected)) edsm_expected = &(expected);                                          \
    EDSM_PARMACS_WORD(x, edsm_hoped);                                                             \
    EDSM_PARMACS_WORD(x, edsm_next);                                                              \
    EDSM_PARMACS_WORD(x, edsm_found);                                                             \
    edsm_hoped.value = *edsm_expected;                                                            \
    edsm_next.value = (desired);                                                                  \
    edsm_found.bits = edsm_atomic_compare_swap(&(x), sizeof(x), edsm_hoped.bits, edsm_next.bits); \
    if (edsm_found.bits != edsm_hoped.bits) *edsm_expected = edsm_found.value;                    \
    edsm_found.bits == edsm_hoped.bits;                                                           \
  })

/* An integer takes one step; a floating-point number or a pointer takes a loop. */
#define EDSM_PARMACS_FETCH(x, sign, amount)                                                      \
  __extension__({                                                                                \
    volatile void* edsm_object = &(x);                                                           \
    __typeof__((amount) + 0) edsm_amount = (amount);                                             \
    EDSM_PARMACS_WORD(x, edsm_old);                                                              \
    EDSM_PARMACS_WORD(x, edsm_new);                                                              \
    if (__builtin_classify_type(edsm_old.value) == __builtin_classify_type(0)) {                 \
      edsm_old.bits = edsm_atomic_fetch_add(edsm_object, sizeof(x), sign(uint64_t) edsm_amount); \
    } else {                                                                                     \
      uint64_t edsm_seen = edsm_atomic_load(edsm_object, sizeof(x));                             \
      do {                                                                                       \
        edsm_old.bits = edsm_seen;                                                               \
        edsm_new.value = edsm_old.value sign edsm_amount;                                        \
        edsm_seen = edsm_atomic_compare_swap(edsm_object, sizeof(x), edsm_seen, edsm_new.bits);  \
      } while (edsm_seen != edsm_old.bits);                                                      \
    }                                                                                            \
    edsm_old.value;                                                                              \
  })

#endif
