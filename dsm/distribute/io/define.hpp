// For defining functions of the C library that take a format.
#pragma once

#include <cstdarg>

/// Defines `name` with these parameters. The C library's headers define some such functions inline,
/// and give others another name.
#define DEFINE(type, name, ...)                                \
  extern "C" type stand_in_##name(__VA_ARGS__) __asm__(#name); \
  type stand_in_##name(__VA_ARGS__)

/// Defines the variadic `name`, and `v_name` which takes a `va_list`, as `call` on `rest`.
#define DEFINE_BOTH(name, v_name, call, ...)                      \
  DEFINE(int, v_name, __VA_ARGS__, va_list rest) { return call; } \
  DEFINE_VARIADIC(name, call, __VA_ARGS__)
#define DEFINE_VARIADIC(name, call, ...) \
  DEFINE(int, name, __VA_ARGS__, ...) {  \
    va_list rest;                        \
    va_start(rest, format);              \
    const int result = call;             \
    va_end(rest);                        \
    return result;                       \
  }
