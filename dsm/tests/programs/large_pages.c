// Preloaded, this makes a process believe that the kernel's pages are of 64 KiB.
#include <unistd.h>

int getpagesize(void) { return 64 * 1024; }
