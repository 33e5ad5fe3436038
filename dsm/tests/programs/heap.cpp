// A freed block is as good as new: in its space, its memory and its placement.
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "cases.hpp"

namespace {

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t page_bytes = 4096;

edsm_barrier_t barrier;
void meet() { edsm_barrier(&barrier, edsm_slots()); }

/// How many of the pages have memory on the caller's node.
long resident_pages(void* block, std::size_t bytes) {
  std::vector<unsigned char> pages(bytes / page_bytes);
  expect(mincore(block, bytes, pages.data()), 0, "mincore's result");
  return std::ranges::count_if(pages, [](unsigned char page) { return (page & 1) != 0; });
}

/// Together they are several times the heap, but only one is in use at a time.
void growing_placed_blocks() {
  edgedsm::run(edsm_slots(), [](int worker) {
    for (int round = 1; round <= 24; ++round) {
      meet();
      if (round % edsm_slots() != worker) continue;
      const std::size_t bytes = 6 * mebibyte + round * page_bytes;
      char* block = edgedsm::allocate<char>(bytes, "block", round % 2 ? EDSM_BLOCK : EDSM_CYCLIC);
      block[0] = block[bytes - 1] = static_cast<char>(round);
      expect(*static_cast<volatile char*>(block), round, "a byte");
      edsm_free(block);
    }
  });
}

/// Each worker in turn fills most of a heap of 8 MiB, with blocks of a size of its own, and the
/// next worker frees them.
void small_blocks_fill_the_heap() {
  constexpr std::size_t filled = 6 * mebibyte;
  auto** blocks = edgedsm::allocate<std::size_t*>(filled / 2048);
  edgedsm::run(edsm_slots(), [blocks](int worker) {
    for (int turn = 0; turn < edsm_slots(); ++turn) {
      const std::size_t bytes = turn % 2 == 0 ? 3072 : 2048;
      for (std::size_t at = 0; worker == turn && at < filled / bytes; ++at)
        *(blocks[at] = static_cast<std::size_t*>(edsm_malloc(bytes))) = at;
      meet();
      for (std::size_t at = 0; worker == (turn + 1) % edsm_slots() && at < filled / bytes; ++at) {
        expect(static_cast<long>(*blocks[at]), static_cast<long>(at), "a block's number");
        edsm_free(blocks[at]);
      }
      meet();
    }
  });
  edsm_free(edsm_malloc(filled));
}

void memory_goes_back() {
  constexpr std::size_t bytes = 2 * mebibyte;
  char* block = edgedsm::allocate<char>(bytes, "block", EDSM_BLOCK);
  std::memset(block, 1, bytes);
  edgedsm::run(edsm_slots(), [block](int worker) {
    expect(std::count(block, block + bytes, 1), bytes, "the bytes written");
    expect(resident_pages(block, bytes), bytes / page_bytes, "the pages in memory");
    meet();
    if (worker == edsm_slots() - 1) edsm_free(block);
    meet();
    expect(resident_pages(block, bytes), 0, "the freed pages in memory");
  });
}

/// Under a protocol's library the pages keep their memory, but are used again.
void memory_is_bounded() {
  edgedsm::run(edsm_slots(), [](int) {});
  char* lowest = nullptr;
  char* highest = nullptr;
  for (std::size_t round = 0; round < 100; ++round) {
    const std::size_t bytes = 8 * mebibyte + round * page_bytes;
    char* block = edgedsm::allocate<char>(bytes, "block", EDSM_BLOCK);
    lowest = round == 0 ? block : std::min(lowest, block);
    highest = std::max(highest, block + bytes);
    edsm_free(block);
  }
  expect(highest - lowest < long{64} << 20, 1, "whether the blocks stay within 64 MiB");
}

/// Times the last worker's writes to a block, which cost diffs unless it is their home.
void time_writes(char* block, std::size_t bytes) {
  edsm_roi_begin();
  on_last_worker([=] { std::memset(block, 2, bytes); });
  edsm_roi_end();
  expect(std::count(block, block + bytes, 2), static_cast<long>(bytes), "the bytes written");
}

void homes_are_new(int placement) {
  constexpr std::size_t bytes = mebibyte;
  char* old = edgedsm::allocate<char>(bytes, "old", 0);
  edgedsm::run(edsm_slots(), [old](int worker) {
    for (std::size_t at = worker; at < bytes; at += page_bytes) old[at] = 1;
  });
  edsm_free(old);
  char* block = edgedsm::allocate<char>(bytes, "new", placement);
  expect(block == old, 1, "whether the addresses are used again");
  time_writes(block, bytes);
}

/// A long stream claims many pages at a time.
void claim_ends_with_its_block() {
  constexpr std::size_t bytes = 1001 * page_bytes;
  char* first = edgedsm::allocate<char>(bytes);
  char* second = edgedsm::allocate<char>(bytes);
  expect(second - first, bytes, "the distance between the blocks");
  edgedsm::run(edsm_slots(), [first](int worker) {
    if (worker == 0) std::memset(first, 1, bytes);
  });
  time_writes(second, bytes);
}

void double_free_of_a_small_block() {
  void* block = edsm_malloc(100);
  edsm_free(block);
  on_last_worker([block] { edsm_free(block); });
}

}  // namespace

int main(int argc, char** argv) {
  return run_case(
      argc, argv,
      {{"growing-placed-blocks", growing_placed_blocks},
       {"small-blocks-fill-the-heap", small_blocks_fill_the_heap},
       {"memory-goes-back", memory_goes_back},
       {"memory-is-bounded", memory_is_bounded},
       {"first-touch-after-free", [] { homes_are_new(EDSM_FIRST_TOUCH); }},
       {"placed-after-free", [] { homes_are_new(edsm_nodes() - 1); }},
       {"claim-ends-with-its-block", claim_ends_with_its_block},
       {"small-double-free", double_free_of_a_small_block},
       {"inside-a-small-block", [] { edsm_free(edgedsm::allocate<char>(100) + 16); }},
       {"inside-a-large-block", [] { edsm_free(edgedsm::allocate<char>(9000) + 4096); }}});
}
