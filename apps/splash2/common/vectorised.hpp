// SPLASH_VECTORISED compiles a function twice: for any x86-64, and for one with AVX2 and FMA. The
// loader picks. ThreadSanitizer is not yet running when it does, so that build goes without.
#pragma once

#if defined(__x86_64__) && __GNUC__ >= 12 && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define SPLASH_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define SPLASH_VECTORISED
#endif

// Promises that no pass of the loop that follows reads what another pass writes.
#if defined(__clang__)
#define SPLASH_INDEPENDENT_PASSES
#else
#define SPLASH_INDEPENDENT_PASSES _Pragma("GCC ivdep")
#endif
