// malloc and its kin give shared memory. The first argument names the case.
#include <fcntl.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <cwchar>
#include <map>
#include <string>
#include <vector>

#include "../../../tests/programs/cases.hpp"

namespace {

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t page = 4096;

edsm_barrier_t barrier;
void meet() { edsm_barrier(&barrier, edsm_slots()); }

/// Keeps the compiler from leaving out an allocation.
template <class T>
T used(T value) {
  asm volatile("" : "+r"(value) : : "memory");
  return value;
}

char* map_pages(std::size_t bytes) {
  return static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

struct Way {
  const char* name;
  std::size_t alignment;
  void* (*allocate)(std::size_t bytes);
  void (*free)(void*, std::size_t) = [](void* block, std::size_t) { std::free(block); };
};
const Way ways[] = {
    {"malloc", 16, [](std::size_t bytes) { return std::malloc(bytes); }},
    {"calloc", 16, [](std::size_t bytes) { return std::calloc(bytes, 1); }},
    {"realloc", 16, [](std::size_t bytes) { return std::realloc(used<void*>(nullptr), bytes); }},
    {"reallocarray", 16, [](std::size_t bytes) { return reallocarray(nullptr, bytes, 1); }},
    {"memalign", 512, [](std::size_t bytes) { return memalign(512, bytes); }},
    {"aligned_alloc", 64, [](std::size_t bytes) { return aligned_alloc(64, bytes); }},
    {"valloc", page, [](std::size_t bytes) { return valloc(bytes); }},
    {"posix_memalign", 2 * mebibyte,
     [](std::size_t bytes) {
       void* block = nullptr;
       return posix_memalign(&block, 2 * mebibyte, bytes) == 0 ? block : nullptr;
     }},
    {"new", 16, [](std::size_t bytes) { return operator new(bytes); },
     [](void* block, std::size_t) { operator delete(block); }},
    {"aligned new[]", 256,
     [](std::size_t bytes) { return operator new[](bytes, std::align_val_t{256}); },
     [](void* block, std::size_t) { operator delete[](block, std::align_val_t{256}); }},
    {"mmap", page, [](std::size_t bytes) -> void* { return map_pages(bytes); },
     [](void* block, std::size_t bytes) { munmap(block, bytes); }},
};

/// Each worker checks, spoils and frees what its neighbour allocated.
void every_way() {
  static char* blocks[64];
  edgedsm::run(edsm_slots(), [](int worker) {
    const int neighbour = (worker + 1) % edsm_slots();
    for (const Way& way : ways) {
      for (const std::size_t bytes : {1, 100, 4095, 4096, 20000}) {
        blocks[worker] = static_cast<char*>(way.allocate(bytes));
        expect(reinterpret_cast<std::uintptr_t>(blocks[worker]) % way.alignment, 0, way.name);
        if (way.name == std::string_view("calloc") || way.name == std::string_view("mmap"))
          expect(std::count(blocks[worker], blocks[worker] + bytes, 0), bytes, way.name);
        std::memset(blocks[worker], worker + 1, bytes);
        meet();
        char* const taken = blocks[neighbour];
        meet();
        expect(std::count(taken, taken + bytes, neighbour + 1), bytes, way.name);
        std::memset(taken, -1, bytes);
        way.free(used(taken), bytes);
      }
    }
  });
}

void library_blocks() {
  char* printed = nullptr;
  expect(asprintf(&printed, "%d apples", 12), 9, "asprintf's result");
  char* const copy = strdup(used("pears"));
  char* const part = strndup(used("plums and more"), 5);
  wchar_t* const wide = wcsdup(L"figs");
  char* const path = realpath("/usr/..", nullptr);
  char* line = nullptr;
  std::size_t room = 0;
  expect(getline(&line, &room, fmemopen(copy, 5, "r")), 5, "the line's length");
  auto* const words = new std::map<std::string, std::vector<int>>;
  (*words)[std::string(100, 'a') + "b"].assign(5000, 7);
  on_last_worker([=] {
    expect(std::string(printed) + copy + part == "12 applespearsplums", 1,
           "whether the texts match");
    expect(std::string(path) + line == "/pears", 1, "whether the path and the line match");
    expect(std::wcscmp(wide, L"figs"), 0, "the wide text's order");
    expect(words->begin()->first.back() + words->begin()->second.back(), 'b' + 7,
           "the map's entry");
    for (char* text : {printed, copy, part, path, line}) std::free(text);
    std::free(wide);
    delete words;
  });
}

/// The C library's `errno` is private, and the runtime says so.
void private_block() { edsm_prefetch(&errno, 1); }

void growing_block() {
  static char* text;
  static int moves;
  edgedsm::run(edsm_slots(), [](int worker) {
    for (std::size_t step = 0; step < 300; ++step) {
      meet();
      if (step / 10 % edsm_slots() != static_cast<std::size_t>(worker)) continue;
      const auto before = reinterpret_cast<std::uintptr_t>(text);
      text = static_cast<char*>(std::realloc(text, 1000 * (step + 1)));
      moves += reinterpret_cast<std::uintptr_t>(text) != before;
      expect(malloc_usable_size(text) >= 1000 * (step + 1), 1, "whether the block has room");
      std::memset(text + 1000 * step, static_cast<char>(step), 1000);
    }
  });
  expect(moves < 30, 1, "whether the block moved seldom");
  for (std::size_t at = 0; at < 300'000; ++at)
    expect(text[at], static_cast<char>(at / 1000), "a byte");
  text = static_cast<char*>(std::realloc(text, 1001));
  expect(text[1000] == 1 && malloc_usable_size(text) < page, 1, "whether it has shrunk");
}

/// The timed part repeats what each worker has done before.
void steady(std::initializer_list<std::size_t> sizes) {
  edgedsm::run(edsm_slots(), [sizes](int worker) {
    std::vector<void*> blocks;
    for (int step = 0; step < 40; ++step) {
      if (step == 10) {
        meet();
        if (worker == 0) edsm_roi_begin();
        meet();
      }
      for (const std::size_t bytes : sizes) {
        for (std::size_t held = 0; held < 100'000; held += bytes)
          blocks.push_back(std::memset(used(std::malloc(bytes)), step, bytes));
      }
      for (void* block : blocks) std::free(used(block));
      blocks.clear();
    }
  });
  edsm_roi_end();
}

/// One worker allocates several times the heap, which the last one frees.
void producer_and_consumer() {
  static long* blocks[2000];
  edgedsm::run(edsm_slots(), [](int worker) {
    for (long round = 0; round < 20; ++round) {
      for (long*& block : blocks) {
        if (worker == 0) *(block = static_cast<long*>(std::malloc(400))) = round;
      }
      meet();
      for (long* block : blocks) {
        if (worker != edsm_slots() - 1) break;
        expect(std::exchange(*block, -1), round, "a block's round");
        std::free(used(block));
      }
      meet();
    }
  });
}

void sparse_calloc() {
  on_last_worker([] {
    constexpr std::size_t bytes = 1024 * mebibyte;
    char* const block = used(static_cast<char*>(std::calloc(bytes, 1)));
    expect(block[bytes / 2], 0, "a byte");
    std::free(block);
  });
}

/// With a heap of 64 MiB, of which the stacks take some.
void full_heap() {
  on_last_worker([] {
    expect(used(std::malloc(used(SIZE_MAX))) == nullptr, 1, "whether malloc refuses");
    expect(errno, ENOMEM, "errno");
    expect(used(std::calloc(used(SIZE_MAX / 2 + 2), 2)) == nullptr, 1, "whether calloc refuses");
    expect(map_pages(64 * mebibyte) == MAP_FAILED, 1, "whether mmap refuses");
    bool thrown = false;
    try {
      used(new char[64 * mebibyte]);
    } catch (const std::bad_alloc&) {
      thrown = true;
    }
    expect(thrown, 1, "whether new throws");
    std::vector<void*> blocks;
    blocks.reserve(100'000);
    const auto fill_with = [&](std::size_t bytes) {
      while (void* block = std::malloc(bytes)) blocks.push_back(block);
      for (void* block : blocks) std::free(block);
      const std::size_t filled = blocks.size() * bytes;
      blocks.clear();
      return filled;
    };
    // What the caches keep of one size serves the next.
    const std::size_t whole = fill_with(mebibyte);
    expect(whole > 32 * mebibyte, 1, "whether most of the heap is free");
    expect(fill_with(2048) >= whole - mebibyte / 4, 1, "whether small blocks fill it");
    expect(fill_with(mebibyte / 4) >= whole - mebibyte / 4, 1,
           "whether large blocks fill it again");
  });
}

/// With the same heap.
void mappings() {
  for (int round = 0; round < 10; ++round) {
    char* const block = map_pages(20 * mebibyte + page);
    expect(block != MAP_FAILED, 1, "whether unmapped parts are used again");
    block[mebibyte] = 1;
    munmap(block, mebibyte);
    munmap(block + 2 * mebibyte, 18 * mebibyte + page);
    auto* const moved =
        static_cast<char*>(mremap(block + mebibyte, mebibyte, 8 * mebibyte, MREMAP_MAYMOVE));
    on_last_worker([moved] {
      expect(moved[0] + moved[2 * mebibyte], 1, "the sum of an old and a new byte");
      madvise(moved, page, MADV_DONTNEED);
    });
    expect(moved[0], 0, "a dropped byte");
    munmap(moved, 8 * mebibyte);
  }
  const int file = open("/proc/self/exe", O_RDONLY);
  const auto* const text = static_cast<char*>(mmap(nullptr, 5000, PROT_READ, MAP_PRIVATE, file, 0));
  on_last_worker(
      [text] { expect(std::memcmp(text + 1, "ELF", 3), 0, "the order of a file's bytes"); });
}

template <std::size_t bytes>
void free_twice() {
  void* const block = std::malloc(bytes);
  void* const again = used(block);
  std::free(used(block));
  std::free(again);
}

long* make_tallies() { return static_cast<long*>(std::calloc(64, sizeof(long))); }

void named_blocks() {
  long* const tallies = make_tallies();
  std::vector<long> samples(5000);
  edgedsm::run(edsm_slots(), [tallies, data = samples.data()](int worker) {
    for (int round = 0; round < 5; ++round) {
      ++tallies[worker];
      ++data[worker];
      meet();
    }
  });
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(argc, argv,
                  {{"every-way", every_way},
                   {"library-blocks", library_blocks},
                   {"private-block", private_block},
                   {"growing-block", growing_block},
                   {"steady-small", [] { steady({24, 500, 4000}); }},
                   {"steady-large", [] { steady({10'000, mebibyte, mebibyte, 3 * mebibyte}); }},
                   {"producer-and-consumer", producer_and_consumer},
                   {"sparse-calloc", sparse_calloc},
                   {"full-heap", full_heap},
                   {"mappings", mappings},
                   {"small-twice", free_twice<100>},
                   {"large-twice", free_twice<100'000>},
                   {"named-blocks", named_blocks}});
}
