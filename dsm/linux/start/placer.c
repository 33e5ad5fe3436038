// An auditor for the dynamic linker (rtld-audit(7)) that loads a program's libraries at addresses
// which depend on those libraries alone.
//
// The kernel maps a file into the highest gap that fits. What lies above that gap differs between
// hosts: the room for the stack, the vDSO, ld.so.cache, and the linker's own allocations. So just
// before a library is mapped, this fills every gap above the place where the library should end.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "placer.h"

// The linker allocates two pages at a time, and any library takes more.
enum { hole_pages = 2, holes = 64, most_fillers = 4096 };

static struct {
  size_t page_bytes;
  /// Where the next library ends. Zero once all are loaded, or if they cannot be placed.
  uintptr_t boundary;
  size_t filler_count;
  struct {
    void* start;
    size_t bytes;
  } fillers[most_fillers];
} placer;

static char* reserve(uintptr_t address, size_t bytes, int flags) {
  return mmap((void*)address, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
}

static void fill_gaps(void) {
  const size_t least = (hole_pages + 1) * placer.page_bytes;
  for (size_t bytes = least << 16; bytes >= least && placer.filler_count < most_fillers;) {
    char* start = reserve(0, bytes, 0);
    if (start != MAP_FAILED && (uintptr_t)start >= placer.boundary) {
      placer.fillers[placer.filler_count].start = start;
      placer.fillers[placer.filler_count++].bytes = bytes;
      continue;
    }
    if (start != MAP_FAILED) munmap(start, bytes);
    bytes /= 2;
  }
}

static void open_gaps(void) {
  while (placer.filler_count != 0) {
    --placer.filler_count;
    munmap(placer.fillers[placer.filler_count].start, placer.fillers[placer.filler_count].bytes);
  }
}

/// Leaves holes that only the linker's allocations fit, for when all other gaps are filled.
static void make_holes(void) {
  const size_t cell_bytes = (hole_pages + 1) * placer.page_bytes;
  char* cells = reserve(0, holes * cell_bytes + placer.page_bytes, 0);
  for (size_t cell = 0; cells != MAP_FAILED && cell < holes; ++cell) {
    munmap(cells + cell * cell_bytes + placer.page_bytes, hole_pages * placer.page_bytes);
  }
}

unsigned la_version(unsigned version) {
  placer.page_bytes = (size_t)getpagesize();
  // With randomisation off, the stack starts just below a round address.
  const uintptr_t top = ((uintptr_t)__builtin_frame_address(0) | UINT32_MAX) + 1;
  const uintptr_t boundary = top - PLACER_STACK_BYTES - PLACER_SPARE_BYTES;
  // The fillers count against `ulimit -v`, and must leave room for the libraries.
  struct rlimit addresses = {0};
  getrlimit(RLIMIT_AS, &addresses);
  // The first library has no other above it to close its gap.
  if (addresses.rlim_cur >= PLACER_STACK_BYTES / 2 * 3 &&
      reserve(boundary, placer.page_bytes, MAP_FIXED_NOREPLACE) != MAP_FAILED) {
    placer.boundary = boundary;
    make_holes();
  }
  return version < LAV_CURRENT ? version : LAV_CURRENT;
}

// The linker calls this for each path that it is about to try. It may map its cache in between, so
// the gaps are filled only for a file that exists.
// NOLINTNEXTLINE(readability-non-const-parameter): <link.h> declares these three
char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  (void)cookie, (void)flag;
  open_gaps();
  if (placer.boundary != 0 && strchr(name, '/') != NULL && access(name, R_OK) == 0) fill_gaps();
  return (char*)name;
}

// NOLINTNEXTLINE(readability-non-const-parameter)
unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
  (void)space, (void)cookie;
  if (placer.filler_count != 0 && library->l_addr < placer.boundary) {
    placer.boundary = library->l_addr;
  }
  open_gaps();
  return 0;  // Its calls are not audited.
}

// NOLINTNEXTLINE(readability-non-const-parameter)
void la_activity(uintptr_t* cookie, unsigned activity) {
  (void)cookie;
  if (activity != LA_ACT_CONSISTENT) return;
  open_gaps();
  placer.boundary = 0;
}
