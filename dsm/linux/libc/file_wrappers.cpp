// Calls that name or describe a file, with paths and results that may be in shared memory.
#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>

#include "linux/libc/bounce.hpp"

using namespace edgedsm::bounce;

namespace {

bool takes_mode(int flags) { return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE; }

/// A name whose XXXXXX the call replaces.
auto pattern(char* name) { return in_out(name, std::strlen(name) + 1); }

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return EDGEDSM_BOUNCE(open, text(path), flags, mode);
}
int openat(int folder, const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const mode_t mode = takes_mode(flags) ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return EDGEDSM_BOUNCE(openat, folder, text(path), flags, mode);
}
int creat(const char* path, mode_t mode) { return EDGEDSM_BOUNCE(creat, text(path), mode); }
FILE* fopen(const char* path, const char* mode) { return EDGEDSM_BOUNCE(fopen, text(path), mode); }
FILE* freopen(const char* path, const char* mode, FILE* stream) {
  return EDGEDSM_BOUNCE(freopen, text(path), mode, stream);
}
DIR* opendir(const char* path) { return EDGEDSM_BOUNCE(opendir, text(path)); }
int mkstemp(char* name) { return EDGEDSM_BOUNCE(mkstemp, pattern(name)); }
char* mkdtemp(char* name) noexcept {
  return EDGEDSM_BOUNCE(mkdtemp, pattern(name)) != nullptr ? name : nullptr;
}

int stat(const char* path, struct stat* status) noexcept {
  return EDGEDSM_BOUNCE(stat, text(path), in_out(status));
}
int lstat(const char* path, struct stat* status) noexcept {
  return EDGEDSM_BOUNCE(lstat, text(path), in_out(status));
}
int fstat(int file, struct stat* status) noexcept {
  return EDGEDSM_BOUNCE(fstat, file, in_out(status));
}
int fstatat(int folder, const char* path, struct stat* status, int flags) noexcept {
  return EDGEDSM_BOUNCE(fstatat, folder, text(path), in_out(status), flags);
}
int statvfs(const char* path, struct statvfs* status) noexcept {
  return EDGEDSM_BOUNCE(statvfs, text(path), status);
}
int stat64(const char* path, struct stat64* status) noexcept {
  return EDGEDSM_BOUNCE(stat64, text(path), in_out(status));
}
int lstat64(const char* path, struct stat64* status) noexcept {
  return EDGEDSM_BOUNCE(lstat64, text(path), in_out(status));
}
int fstat64(int file, struct stat64* status) noexcept {
  return EDGEDSM_BOUNCE(fstat64, file, in_out(status));
}
int fstatat64(int folder, const char* path, struct stat64* status, int flags) noexcept {
  return EDGEDSM_BOUNCE(fstatat64, folder, text(path), in_out(status), flags);
}
int statvfs64(const char* path, struct statvfs64* status) noexcept {
  return EDGEDSM_BOUNCE(statvfs64, text(path), status);
}
int statx(int folder, const char* path, int flags, unsigned mask, struct statx* status) noexcept {
  return EDGEDSM_BOUNCE(statx, folder, text(path), flags, mask, in_out(status));
}
int access(const char* path, int mode) noexcept { return EDGEDSM_BOUNCE(access, text(path), mode); }
int faccessat(int folder, const char* path, int mode, int flags) noexcept {
  return EDGEDSM_BOUNCE(faccessat, folder, text(path), mode, flags);
}
ssize_t readlink(const char* path, char* target, size_t bytes) noexcept {
  return EDGEDSM_BOUNCE(readlink, text(path), out(target, bytes), bytes);
}
char* getcwd(char* path, size_t bytes) noexcept {
  if (!is_shared(path)) return EDGEDSM_NEXT(getcwd)(path, bytes);
  return EDGEDSM_BOUNCE(getcwd, in_out(path, bytes), bytes) != nullptr ? path : nullptr;
}

int chdir(const char* path) noexcept { return EDGEDSM_BOUNCE(chdir, text(path)); }
int chmod(const char* path, mode_t mode) noexcept {
  return EDGEDSM_BOUNCE(chmod, text(path), mode);
}
int truncate(const char* path, off_t bytes) noexcept {
  return EDGEDSM_BOUNCE(truncate, text(path), bytes);
}
int mkdir(const char* path, mode_t mode) noexcept {
  return EDGEDSM_BOUNCE(mkdir, text(path), mode);
}
int mkdirat(int folder, const char* path, mode_t mode) noexcept {
  return EDGEDSM_BOUNCE(mkdirat, folder, text(path), mode);
}
int rmdir(const char* path) noexcept { return EDGEDSM_BOUNCE(rmdir, text(path)); }
int remove(const char* path) noexcept { return EDGEDSM_BOUNCE(remove, text(path)); }
int unlink(const char* path) noexcept { return EDGEDSM_BOUNCE(unlink, text(path)); }
int unlinkat(int folder, const char* path, int flags) noexcept {
  return EDGEDSM_BOUNCE(unlinkat, folder, text(path), flags);
}
int rename(const char* from, const char* to) noexcept {
  return EDGEDSM_BOUNCE(rename, text(from), text(to));
}
int renameat(int from_folder, const char* from, int to_folder, const char* to) noexcept {
  return EDGEDSM_BOUNCE(renameat, from_folder, text(from), to_folder, text(to));
}
int link(const char* target, const char* path) noexcept {
  return EDGEDSM_BOUNCE(link, text(target), text(path));
}
int symlink(const char* target, const char* path) noexcept {
  return EDGEDSM_BOUNCE(symlink, text(target), text(path));
}

// What _FORTIFY_SOURCE calls: `room` is the size of the buffer.
[[noreturn]] void __chk_fail();

int __open_2(const char* path, int flags) { return EDGEDSM_BOUNCE(__open_2, text(path), flags); }
int __openat_2(int folder, const char* path, int flags) {
  return EDGEDSM_BOUNCE(__openat_2, folder, text(path), flags);
}
ssize_t __readlink_chk(const char* path, char* target, size_t bytes, size_t room) noexcept {
  if (bytes > room) __chk_fail();
  return readlink(path, target, bytes);
}
char* __getcwd_chk(char* path, size_t bytes, size_t room) noexcept {
  if (bytes > room) __chk_fail();
  return getcwd(path, bytes);
}

EDGEDSM_SAME(open64, open);
EDGEDSM_SAME(openat64, openat);
EDGEDSM_SAME(creat64, creat);
EDGEDSM_SAME(fopen64, fopen);
EDGEDSM_SAME(freopen64, freopen);
EDGEDSM_SAME(mkstemp64, mkstemp);
EDGEDSM_SAME(truncate64, truncate);
EDGEDSM_SAME(__open64_2, __open_2);
EDGEDSM_SAME(__openat64_2, __openat_2);

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)
