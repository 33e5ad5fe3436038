/* Floating-point atomics of thread 1 on words of node 0's. Each result must be the one that the
 * same arithmetic gives on a plain variable, bit for bit. */
#include <fenv.h>
#include <math.h>
#include <omp.h>
#include <stdio.h>

static struct {
  _Alignas(4096) double wide;
  double other;
  float narrow;
} words;

#define FORM(name, number, statement)                                                            \
  __attribute__((noinline)) void name##_atomic(__typeof__(number)* word, __typeof__(number) x) { \
    _Pragma("omp atomic") statement; /* NOLINT(bugprone-macro-parentheses) */                    \
  }                                                                                              \
  __attribute__((noinline)) void name##_plain(__typeof__(number)* word, __typeof__(number) x) {  \
    (statement);                                                                                 \
  }

FORM(add, 0.0, *word += x)
FORM(subtract, 0.0, *word -= x)
FORM(subtract_from, 0.0, *word = x - *word)
FORM(multiply, 0.0, *word *= x)
FORM(narrow_add, 0.0F, *word += x)
FORM(narrow_subtract_from, 0.0F, *word = x - *word)

__attribute__((noinline)) double captured_add(double x) {
  double before;
#pragma omp atomic capture
  {
    before = words.wide;
    words.wide += x;
  }
  return before;
}

/* It looks like an update, but the guess comes from another word. */
__attribute__((noinline)) int swap_if_like_other(double x) {
  double guess;
  __atomic_load(&words.other, &guess, __ATOMIC_RELAXED);
  double next = guess + x;
  return __atomic_compare_exchange(&words.wide, &guess, &next, 0, __ATOMIC_RELAXED,
                                   __ATOMIC_RELAXED);
}

static int updates;

#define CHECK(name, word, x)                                                    \
  do {                                                                          \
    __typeof__(word) expected = word;                                           \
    name##_plain(&expected, x);                                                 \
    name##_atomic(&(word), x);                                                  \
    ++updates;                                                                  \
    if (expected != (word)) printf(#name " gave %a, not %a\n", word, expected); \
  } while (0)

static void update(void) {
  const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST};
  for (int mode = 0; mode < 3; ++mode) {
    fesetround(modes[mode]);
    CHECK(add, words.wide, 0.1);
    CHECK(multiply, words.wide, 1.0 / 3);
    CHECK(subtract, words.wide, 1e-20);
    CHECK(subtract_from, words.wide, 7e5);
    CHECK(narrow_add, words.narrow, 0.1F);
    CHECK(narrow_subtract_from, words.narrow, 7e5F);
  }
  const double before = words.wide;
  if (captured_add(2) != before || words.wide != before + 2) puts("the capture is wrong");
  ++updates;
}

int main(int argc, char** argv) {
  (void)argv;
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) {
      words.wide = words.narrow = 1;
      words.other = 5;
    }
#pragma omp barrier
    if (omp_get_thread_num() == 1) {
      update();
      if (argc > 1 && swap_if_like_other(1)) puts("a swap has succeeded on a wrong guess");
    }
  }
  if (argc > 1) {
    double most = -INFINITY;
    double least = INFINITY;
#pragma omp parallel reduction(max : most)
    most = omp_get_thread_num() == 1 ? 9 : 3;
#pragma omp parallel reduction(min : least)
    least = omp_get_thread_num() == 1 ? 3 : 9;
    if (most != 9 || least != 3) printf("the extremes are %g and %g\n", most, least);
  }
  if (fegetround() != FE_TONEAREST) puts("the home has kept a peer's rounding mode");
  printf("%d\n", updates);
  return 0;
}
