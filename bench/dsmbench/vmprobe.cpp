// What the kernel charges for a trap and for a fresh page, with no DSM: the floors of dsmbench.
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t pages = 8192;
constexpr std::size_t run_pages = 64;

void require(bool worked, const char* what) {
  if (worked) return;
  std::perror(what);
  std::exit(1);
}

/// A memory file that is mapped until the program ends.
char* map_fresh_file() {
  const int file = memfd_create("vmprobe", 0);
  require(file >= 0 && ftruncate(file, pages * page_bytes) == 0, "memfd");
  void* view = mmap(nullptr, pages * page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  require(view != MAP_FAILED, "mmap");
  return static_cast<char*>(view);
}

template <class Work>
double microseconds_a_page(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         pages;
}

double fresh_page(char* view) {
  return microseconds_a_page([&] {
    for (std::size_t page = 0; page < pages; page += run_pages) {
      require(madvise(view + page * page_bytes, run_pages * page_bytes, MADV_POPULATE_WRITE) == 0,
              "madvise");
    }
  });
}

/// A fault, its signal, and one call that opens the page.
double trap(char* view) {
  require(mprotect(view, pages * page_bytes, PROT_NONE) == 0, "mprotect");
  return microseconds_a_page([&] {
    for (std::size_t page = 0; page < pages; ++page)
      *static_cast<volatile char*>(view + page * page_bytes) = 1;
  });
}

void open_page(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const auto page = reinterpret_cast<std::uintptr_t>(info->si_addr) / page_bytes * page_bytes;
  if (mprotect(reinterpret_cast<void*>(page), page_bytes, PROT_READ | PROT_WRITE) != 0) _exit(1);
}

}  // namespace

int main() {
  struct sigaction action{};
  action.sa_sigaction = open_page;
  action.sa_flags = SA_SIGINFO;
  require(sigaction(SIGSEGV, &action, nullptr) == 0, "sigaction");
  std::array<double, 5> fresh_us{};
  std::array<double, 5> trap_us{};
  for (std::size_t round = 0; round < fresh_us.size(); ++round) {
    char* view = map_fresh_file();
    fresh_us[round] = fresh_page(view);
    trap_us[round] = trap(view);
  }
  std::ranges::sort(fresh_us);
  std::ranges::sort(trap_us);
  fmt::print("{{\"fresh_page_us\": {:.3f}, \"trap_us\": {:.3f}}}\n", fresh_us[2], trap_us[2]);
}
