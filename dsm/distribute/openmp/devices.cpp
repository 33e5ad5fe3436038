// The routines that ask about devices, and `interop`. The host has no foreign runtime, so every
// interop object is `omp_interop_none`.
#include "openmp/devices.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <string_view>

#include "openmp/fortran.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

/// libgomp's, so that a program may keep it.
constexpr const char* host_uid = "OMP_INITIAL_DEVICE";

using Interop = std::uintptr_t;
/// The specification's names of the properties -1, -2 and so on.
constexpr std::array property_names{"fr_id",       "fr_name",        "vendor",
                                    "vendor_name", "device_num",     "platform",
                                    "device",      "device_context", "targetsync"};
/// For the values of `omp_interop_rc_t` from 1 down.
constexpr std::array code_meanings{"the property has no meaningful value",
                                   "success",
                                   "the object is omp_interop_none",
                                   "there is no such property",
                                   "the property is an integer",
                                   "the property is a pointer",
                                   "the property is a string",
                                   "another error"};

/// Null if the list has no such place.
const char* item_of(std::span<const char* const> list, std::int64_t at) {
  return at >= 0 && at < std::ssize(list) ? list[at] : nullptr;
}
const char* name_of(int property) { return item_of(property_names, -std::int64_t{property} - 1); }

template <class Value>
Value no_value(int property, int* code) {
  constexpr int empty = -1;
  constexpr int out_of_range = -2;
  if (code != nullptr) *code = name_of(property) != nullptr ? empty : out_of_range;
  return {};
}

/// Fortran takes a pointer to a string through two hidden arguments.
void give_text(const char* text, const char** start, std::size_t* bytes) {
  *start = text;
  *bytes = text != nullptr ? std::strlen(text) : 0;
}

}  // namespace

extern "C" {

int omp_get_num_devices() { return 0; }
int omp_get_initial_device() { return 0; }
int omp_get_device_num() { return 0; }
int omp_is_initial_device() { return 1; }
int omp_get_default_device() { return icvs().device; }
void omp_set_default_device(int device) { icvs().device = device; }

const char* omp_get_uid_from_device(int device) { return is_host(device) ? host_uid : nullptr; }
int omp_get_device_from_uid_(const char* uid, std::size_t bytes) {
  return std::string_view(uid, bytes) == host_uid ? initial_device : invalid_device;
}
int omp_get_device_from_uid(const char* uid) {
  return uid != nullptr ? omp_get_device_from_uid_(uid, std::strlen(uid)) : invalid_device;
}

void GOMP_interop(int /*device*/, int made, Interop** objects, const int* /*kinds*/,
                  const char** /*preferences*/, int /*used*/, Interop* /*used_objects*/,
                  int /*destroyed*/, Interop** /*destroyed_objects*/, unsigned /*flags*/,
                  void** depend) {
  for (Interop* object : std::span(objects, made)) *object = 0;
  if (depend != nullptr) await_dependences(member(), Dependences(depend));
}
int omp_get_num_interop_properties(Interop /*object*/) { return 0; }
std::intptr_t omp_get_interop_int(Interop /*object*/, int property, int* code) {
  return no_value<std::intptr_t>(property, code);
}
void* omp_get_interop_ptr(Interop /*object*/, int property, int* code) {
  return no_value<void*>(property, code);
}
const char* omp_get_interop_str(Interop /*object*/, int property, int* code) {
  return no_value<const char*>(property, code);
}
const char* omp_get_interop_name(Interop /*object*/, int property) { return name_of(property); }
const char* omp_get_interop_type_desc(Interop /*object*/, int /*property*/) { return nullptr; }
const char* omp_get_interop_rc_desc(Interop /*object*/, int code) {
  return item_of(code_meanings, 1 - std::int64_t{code});
}

EDGEDSM_FORTRAN_QUERY(omp_get_num_devices)
EDGEDSM_FORTRAN_QUERY(omp_get_initial_device)
EDGEDSM_FORTRAN_QUERY(omp_get_device_num)
EDGEDSM_FORTRAN_QUERY(omp_is_initial_device)
EDGEDSM_FORTRAN_QUERY(omp_get_default_device)
EDGEDSM_FORTRAN_UNARY(omp_set_default_device)

// These take their numbers by value.
void omp_get_uid_from_device_(const char** start, std::size_t* bytes, int device) {
  give_text(omp_get_uid_from_device(device), start, bytes);
}
void omp_get_uid_from_device_8_(const char** start, std::size_t* bytes, std::int64_t device) {
  give_text(omp_get_uid_from_device(narrow(device)), start, bytes);
}
void omp_get_interop_str_(const char** start, std::size_t* bytes, Interop object, int property,
                          int* code) {
  give_text(omp_get_interop_str(object, property, code), start, bytes);
}
#define EDGEDSM_FORTRAN_INTEROP_TEXT(name)                                           \
  void name##_(const char** start, std::size_t* bytes, Interop object, int number) { \
    give_text(name(object, number), start, bytes);                                   \
  }
EDGEDSM_FORTRAN_INTEROP_TEXT(omp_get_interop_name)
EDGEDSM_FORTRAN_INTEROP_TEXT(omp_get_interop_type_desc)
EDGEDSM_FORTRAN_INTEROP_TEXT(omp_get_interop_rc_desc)

}  // extern "C"

}  // namespace edgedsm::openmp
