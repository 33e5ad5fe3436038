// A DSM program that does nothing until its stdin ends: an idle job, or an empty one.
#include <cstdio>

int main() {
  std::puts("idle");
  std::fflush(stdout);
  while (std::getchar() != EOF) {
  }
}
