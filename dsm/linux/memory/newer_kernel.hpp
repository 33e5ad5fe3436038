// Names from kernels that are newer than some systems' headers. A program that was built there may
// still run on such a kernel; on any other, the calls fail.
#pragma once

#include <linux/ioctl.h>
#include <linux/userfaultfd.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE  // Linux 5.14, glibc 2.35
#define MADV_POPULATE_WRITE 23
#endif
#ifndef UFFD_USER_MODE_ONLY  // 5.11
#define UFFD_USER_MODE_ONLY 1
#endif
#ifndef UFFDIO_REGISTER_MODE_MINOR  // 5.13
#define UFFDIO_REGISTER_MODE_MINOR (1ULL << 2)
#endif
#ifndef UFFD_FEATURE_MINOR_SHMEM  // 5.14
#define UFFD_FEATURE_MINOR_SHMEM (1 << 10)
#endif
#ifndef UFFD_FEATURE_WP_HUGETLBFS_SHMEM  // 5.19
#define UFFD_FEATURE_WP_HUGETLBFS_SHMEM (1 << 12)
#endif
#ifndef UFFDIO_CONTINUE_MODE_WP  // 6.4
#define UFFDIO_CONTINUE_MODE_WP (1ULL << 1)
#endif

#ifndef UFFDIO_CONTINUE  // 5.13
struct uffdio_continue {
  uffdio_range range;
  __u64 mode;
  __s64 mapped;
};
#define UFFDIO_CONTINUE _IOWR(UFFDIO, 0x07, uffdio_continue)
#define UFFDIO_CONTINUE_MODE_DONTWAKE (1ULL << 0)
#endif
