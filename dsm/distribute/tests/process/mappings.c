/* Mappings, from threads on any node. Up to `refused`, all of it holds without the DSM. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../threads/cases.h"

static const size_t page = 4096;
static const size_t mebibyte = (size_t)1 << 20;
enum { both = PROT_READ | PROT_WRITE, anonymous = MAP_PRIVATE | MAP_ANONYMOUS };

static char* mapping;
static int file;

static char* map(void* address, size_t bytes, int protection, int flags, int from, off_t offset) {
  char* const made = mmap(address, bytes, protection, flags, from, offset);
  CHECK(made != MAP_FAILED && (address == NULL || made == address));
  return made;
}

static void new_file(size_t bytes) {
  close(file);
  file = open("file", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(file >= 0 && ftruncate(file, (off_t)bytes) == 0);
}

static void put(size_t offset, char byte) { CHECK(pwrite(file, &byte, 1, (off_t)offset) == 1); }

static char get(size_t offset) {
  char byte = 0;
  CHECK(pread(file, &byte, 1, (off_t)offset) == 1);
  return byte;
}

static size_t expected_offset;
static char expected_byte;

static void compare(int number) {
  (void)number;
  CHECK(mapping[expected_offset] == expected_byte);
}

static void all_see(size_t offset, char byte) {
  expected_offset = offset;
  expected_byte = byte;
  in_threads(compare);
}

static _Thread_local sigjmp_buf recovery;
static _Thread_local void* faulted_at;

static void recover(int signal, siginfo_t* info, void* context) {
  (void)context;
  faulted_at = info->si_addr;
  siglongjmp(recovery, signal);
}

__attribute__((noinline)) static int faults(char* address, int writes) {
  const struct sigaction action = {.sa_sigaction = recover, .sa_flags = SA_SIGINFO};
  sigaction(SIGSEGV, &action, NULL);
  if (sigsetjmp(recovery, 1) != 0) return faulted_at == address;
  static _Thread_local char sink;
  writes ? (*address = 9) : (sink = *address);
  __asm__ volatile("" : : "r"(&sink) : "memory");
  return 0;
}

static void try_protected_pages(int number) {
  /* Long enough for the first thread on another node to start meanwhile. */
  for (int round = 0; round < 500; ++round) CHECK(mapping[0] == 7 && faults(mapping + number, 1));
  CHECK(faults(mapping + page, 0) && !faults(mapping + 2 * page + number, 1));
}

static void open_again(int number) {
  (void)number;
  CHECK(mprotect(mapping, 2 * page, both) == 0);
}

static void write_own_byte(int number) { mapping[page + number] = (char)(number + 1); }

static void protections(void) {
  mapping = map(NULL, 3 * page, both, anonymous, -1, 0);
  mapping[0] = 7;
  CHECK(mprotect(mapping, 1, PROT_READ) == 0 && mprotect(mapping + page, page, PROT_NONE) == 0);
  try_protected_pages(0);
  in_threads(try_protected_pages);
  elsewhere(open_again);
  in_threads(write_own_byte);
  CHECK(memcmp(mapping + page, "\1\2\3\4", threads) == 0);
  CHECK(mprotect(mapping + 1, page, both) == -1 && errno == EINVAL);
  CHECK(mprotect(mapping, 3 * page, PROT_NONE) == 0 && munmap(mapping, 3 * page) == 0);
  /* Until the pages have come round again. */
  for (int round = 0; round < 3; ++round) {
    mapping = map(NULL, 2 * mebibyte, both, anonymous, -1, 0);
    in_threads(write_own_byte);
    CHECK(mprotect(mapping, 2 * mebibyte, PROT_READ) == 0 && munmap(mapping, 2 * mebibyte) == 0);
  }
}

static void reservations(void) {
  const size_t reserved = 4096 * mebibyte;
  mapping = map(NULL, reserved, PROT_NONE, anonymous | MAP_NORESERVE, -1, 0);
  CHECK(faults(mapping, 0) && mprotect(mapping, 4 * mebibyte, both) == 0);
  in_threads(write_own_byte);
  all_see(page + 1, 2);
  map(mapping + page, page, both, anonymous | MAP_FIXED, -1, 0);
  all_see(page + 1, 0);
  in_threads(write_own_byte);
  map(mapping, reserved, PROT_NONE, anonymous | MAP_FIXED | MAP_NORESERVE, -1, 0);
  CHECK(faults(mapping + page, 0) && mprotect(mapping, 2 * page, both) == 0);
  all_see(page + 1, 0);
  new_file(2 * page);
  put(page, 'f');
  map(mapping + page, page, both, MAP_SHARED | MAP_FIXED, file, (off_t)page);
  all_see(page, 'f');
  in_threads(write_own_byte);
  map(mapping + page, page, both, anonymous | MAP_FIXED, -1, 0);
  all_see(page, 0);
  mapping[page + 2] = 'x';
  CHECK(get(page + 2) == 3 && munmap(mapping, reserved) == 0);
}

static void dropped_pages(void) {
  new_file(2 * page);
  put(page, 'f');
  mapping = map(NULL, 2 * page, both, MAP_PRIVATE, file, 0);
  in_threads(write_own_byte);
  CHECK(get(page) == 'f' && madvise(mapping + page, page, MADV_DONTNEED) == 0);
  all_see(page, 'f');
  CHECK(mapping[page + 1] == 0);
  mapping = map(NULL, 2 * page, both, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  in_threads(write_own_byte);
  CHECK(madvise(mapping, 2 * page, MADV_DONTNEED) == 0);
  all_see(page, 1);
  mapping = map(NULL, 3 * mebibyte, both, anonymous, -1, 0);
  for (int round = 0; round < 2; ++round) {
    in_threads(write_own_byte);
    mapping[0] = mapping[2 * mebibyte + page] = 5;
    all_see(page, 1);
    CHECK(madvise(mapping + page, 2 * mebibyte, MADV_DONTNEED) == 0);
    all_see(page, 0);
    CHECK(mapping[0] == 5 && mapping[2 * mebibyte + page] == 5);
  }
}

static void write_in_each_way(int number) {
  (void)number;
  put(3 * page, 'p');
  CHECK(mapping[3 * page] == 'p');
  CHECK(lseek(file, 5, SEEK_SET) == 5 && write(file, "w", 1) == 1 && mapping[5] == 'w');
  FILE* stream = fopen("file", "a");
  CHECK(fprintf(stream, "%d", 8) == 1 && fflush(stream) == 0 && mapping[3 * page + 1] == '8');
  CHECK(fputc('c', stream) == 'c' && fclose(stream) == 0 && mapping[3 * page + 2] == 'c');
  /* NOLINTNEXTLINE(bugprone-command-processor) */
  CHECK(system("printf s >>file") == 0 && mapping[3 * page + 3] == 's');
}

static void later_writes(void) {
  new_file(10);
  mapping = map(NULL, 64 * mebibyte, PROT_READ, MAP_SHARED, file, 0);
  all_see(5, 0);
  elsewhere(write_in_each_way);
  all_see(5, 'w');
  CHECK(faults(mapping, 1) && ftruncate(file, 1) == 0 && ftruncate(file, 4 * (off_t)page) == 0);
  all_see(5, 0);
  CHECK(mapping[3 * page] == 0 && mprotect(mapping, page, both) == 0);
  mapping[6] = 'm';
  CHECK(get(6) == 'm' && munmap(mapping, 64 * mebibyte) == 0);
  const int read_only = open("file", O_RDONLY);
  CHECK(mmap(NULL, page, both, MAP_SHARED, read_only, 0) == MAP_FAILED && errno == EACCES);
  mapping = map(NULL, page, PROT_READ, MAP_SHARED, read_only, 0);
  CHECK(mprotect(mapping, page, both) == -1 && errno == EACCES && munmap(mapping, page) == 0);
}

static void grow(int number) {
  (void)number;
  put(3 * page, 'g');
  mapping = mremap(mapping, 2 * page, 4 * page, MREMAP_MAYMOVE);
  CHECK(mapping != MAP_FAILED && mapping[0] == 'o' && mapping[3 * page] == 'g');
}

static void writes_reach_the_file(void) {
  new_file(2 * page);
  mapping = map(NULL, 2 * page, both, MAP_SHARED, file, 0);
  in_threads(write_own_byte);
  put(page + 1, 0); /* what the file has held all along */
  CHECK(get(page) == 1 && get(page + 3) == 4 && mapping[page + 1] == 0);
  char* const again = map(NULL, page, PROT_READ, MAP_SHARED, file, (off_t)page);
  mapping[page] = 'a';
  CHECK(again[0] == 'a' && munmap(again, page) == 0);
  mapping[0] = 'o';
  elsewhere(grow);
  mapping[3 * page] = 'h';
  FILE* stream = fopen("file", "r");
  CHECK(fgetc(stream) == 'o' && fclose(stream) == 0);
  char* const larger = map(NULL, 8 * page, both, MAP_SHARED, file, 0);
  CHECK(larger[3 * page] == 'h' && munmap(mapping, 4 * page) == 0);
  larger[1] = 'l';
  CHECK(munmap(larger, 8 * page) == 0 && get(1) == 'l' && get(page) == 'a');
}

static void left_mapped(void) {
  new_file(2 * page);
  mapping = map(NULL, 2 * page, both, MAP_SHARED, file, 0);
  CHECK(close(file) == 0);
  in_threads(write_own_byte);
}

static void write_first_byte(int number) { mapping[0] = (char)number; }

static void refused(void) {
  mapping = map(NULL, page, PROT_READ, anonymous, -1, 0);
  elsewhere(write_first_byte);
}

static void fixed_after_unmapping(void) {
  mapping = map(NULL, page, both, anonymous, -1, 0);
  munmap(mapping, page);
  map(mapping, page, both, anonymous | MAP_FIXED, -1, 0);
}

int main(int argc, char** argv) {
  static const struct Case cases[] = {
      CASE(protections),  CASE(reservations),          CASE(dropped_pages),
      CASE(later_writes), CASE(writes_reach_the_file), CASE(left_mapped),
      CASE(refused),      CASE(fixed_after_unmapping), {0}};
  file = -1;
  CHECK(chdir(getenv("FOLDER")) == 0);
  return run_cases(argc, argv, cases);
}
