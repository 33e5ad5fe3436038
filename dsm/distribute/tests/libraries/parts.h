/* What parts.c exports. The tests build it in several ways, and under several names. */
#pragma once

struct Parts {
  /* Its constructor has made this text with malloc. */
  const char* (*greeting)(void);
  void (*set_scale)(int scale);
  int (*scaled)(int value);
  /* Each counts under another kind of exclusion, and returns the new count. */
  long (*count_under_mutex)(void);
  long (*count_atomically)(void);
  /* These work on the caller's memory. */
  void (*add)(int* word, int amount);
  int (*exchange)(int* word, int value);
  void (*spin_lock)(int* lock);
  void (*spin_unlock)(int* lock);
  /* A value that is handed over by an atomic store and an atomic load. */
  void (*publish)(int value);
  int (*await)(void);
  void (*raise_flag)(int* flag);
  int (*flag_is_raised)(const int* flag);
  /* It starts as 7. */
  int* (*own_counter)(void);
  /* Runs `body` in a thread that the library makes. */
  void (*in_own_thread)(void (*body)(void));
  int (*sum_in_parallel)(int count);
};

extern const struct Parts parts;
