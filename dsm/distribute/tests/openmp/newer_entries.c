/* The entries that libgomp has gained since GCC 12, and the affinity formats. */
#include <stdbool.h>
#include <stdint.h>

#include "check.h"

/* Under other names, since the header of a later GCC declares most of them too. */
#define ENTRY(name) __asm__(#name)
int copy_later(void*, const void*, size_t, size_t, size_t, int, int, int, omp_depend_t*)
    ENTRY(omp_target_memcpy_async);
int copy_rectangle_later(void*, const void*, size_t, int, const size_t*, const size_t*,
                         const size_t*, const size_t*, const size_t*, int, int, int, omp_depend_t*)
    ENTRY(omp_target_memcpy_rect_async);
void* fill(void*, int, size_t, int) ENTRY(omp_target_memset);
void* fill_later(void*, int, size_t, int, int, omp_depend_t*) ENTRY(omp_target_memset_async);
void* mapped(const void*, int) ENTRY(omp_get_mapped_ptr);
int is_accessible(const void*, size_t, int) ENTRY(omp_target_is_accessible);
void register_scalar(void*) ENTRY(GOMP_add_alloc);
bool was_registered(void*) ENTRY(GOMP_is_alloc);
void interop(int, int, intptr_t**, const int*, const char**, int, intptr_t*, int, intptr_t**,
             unsigned, void**) ENTRY(GOMP_interop);
intptr_t interop_number(intptr_t, int, int*) ENTRY(omp_get_interop_int);
const char* interop_name(intptr_t, int) ENTRY(omp_get_interop_name);
const char* uid_of(int) ENTRY(omp_get_uid_from_device);
int device_of(const char*) ENTRY(omp_get_device_from_uid);

enum { HOST = -1, DEFAULT_DEVICE = -5, NO_SUCH_DEVICE = 7 };

static void device_copies(void) {
  char source[2][4] = {"old", "old"};
  char copy[4] = "";
  char corner[2][2] = {"", ""};
  const size_t volume[] = {2, 2}, origin[] = {0, 0}, inset[] = {0, 1}, extents[] = {2, 4};
#pragma omp parallel
#pragma omp single
  {
    omp_depend_t in_turn;
    omp_event_handle_t gate;
#pragma omp depobj(in_turn) depend(inout : source)
#pragma omp task depend(out : source) detach(gate)
    strcpy(source[1], "new");
    CHECK(fill_later(source, 'x', 2, HOST, 1, &in_turn) == source);
    CHECK(copy_later(copy, source, 4, 0, 4, HOST, DEFAULT_DEVICE, 1, &in_turn) == 0);
    CHECK(copy_rectangle_later(corner, source, 1, 2, volume, origin, inset, volume, extents, HOST,
                               HOST, 1, &in_turn) == 0);
    CHECK(source[0][0] == 'o' && copy[0] == 0 && corner[0][0] == 0);
    omp_fulfill_event(gate);
  }
  CHECK(strcmp(copy, "new") == 0 && memcmp(corner, "xdew", 4) == 0);
  CHECK(copy_later(copy, source, 4, 0, 0, NO_SUCH_DEVICE, HOST, 0, NULL) != 0);
  CHECK(strcmp(fill(copy, 'y', 2, HOST), "yyw") == 0);
  CHECK(mapped(copy, HOST) == copy && mapped(copy, NO_SUCH_DEVICE) == NULL);
  CHECK(is_accessible(copy, 4, HOST) && !is_accessible(copy, 4, NO_SUCH_DEVICE));
}

static void registered_scalars(void) {
  int scalars[64];
#pragma omp parallel
  {
    register_scalar(&scalars[omp_get_thread_num()]);
#pragma omp barrier
    int* const neighbours = &scalars[(omp_get_thread_num() + 1) % omp_get_num_threads()];
    CHECK(was_registered(neighbours));
    CHECK(!was_registered(neighbours) && !was_registered(&scalars[63]));
  }
}

static void no_foreign_runtime(void) {
  intptr_t object = 5;
  intptr_t* list = &object;
  int code = 0;
  interop(HOST, 1, &list, (const int[]){1}, NULL, 0, NULL, 0, NULL, 0, NULL);
  CHECK(object == 0 && interop_number(object, -3, &code) == 0 && code == -1);
  CHECK(interop_number(object, -10, &code) == 0 && code == -2);
  CHECK(strcmp(interop_name(object, -3), "vendor") == 0 && interop_name(object, 0) == NULL);
  CHECK(device_of(uid_of(HOST)) == HOST && device_of("other") == -4 && !uid_of(NO_SUCH_DEVICE));
}

static void affinity_formats(void) {
  const char format[] = "%0.3n of %{num_threads}, 100%%|%3L|%.3a|";
  omp_set_affinity_format(format);
#pragma omp parallel
  {
    char expected[64];
    char found[64];
    snprintf(expected, sizeof expected, "%03d of %d, 100%%|1  |  0|", omp_get_thread_num(),
             omp_get_num_threads());
    CHECK(omp_capture_affinity(found, sizeof found, NULL) == strlen(expected));
    CHECK(strcmp(found, expected) == 0);
    CHECK(omp_get_affinity_format(found, 4) == strlen(format) && strcmp(found, "%0.") == 0);
    gethostname(expected, sizeof expected);
    omp_capture_affinity(found, sizeof found, "%H");
    CHECK(strcmp(found, expected) == 0);
    CHECK(omp_capture_affinity(found, sizeof found, "%A") > 0 && strchr("0123456789", found[0]));
  }
}

int main(int argc, char** argv) {
  const struct Case cases[] = {CASE(device_copies), CASE(registered_scalars),
                               CASE(no_foreign_runtime), CASE(affinity_formats)};
  return argc < 2 || run_cases(argv, cases, sizeof cases / sizeof *cases);
}
