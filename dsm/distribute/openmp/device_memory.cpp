// The routines on a device's memory, which for the host is the shared heap.
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "openmp/devices.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

struct Rectangle {
  std::byte* base;
  const std::size_t* offsets;
  const std::size_t* extents;

  /// Slice `at` of the outermost of `depth` dimensions.
  Rectangle slice(std::size_t at, int depth, std::size_t element_bytes) const {
    std::size_t bytes = element_bytes;
    for (int inner = 1; inner < depth; ++inner) bytes *= extents[inner];
    return {base + (offsets[0] + at) * bytes, offsets + 1, extents + 1};
  }
};

void copy_rectangle(const Rectangle& to, const Rectangle& from, std::size_t element_bytes,
                    int depth, const std::size_t* volume) {
  if (depth == 1) {
    std::memcpy(to.slice(0, 1, element_bytes).base, from.slice(0, 1, element_bytes).base,
                volume[0] * element_bytes);
    return;
  }
  for (std::size_t at = 0; at < volume[0]; ++at) {
    copy_rectangle(to.slice(at, depth, element_bytes), from.slice(at, depth, element_bytes),
                   element_bytes, depth - 1, volume + 1);
  }
}

/// Zero if there is a rectangle to copy.
int answer_without_copy(const void* to, const void* from, int depth, int to_device,
                        int from_device) {
  // That is how a program asks for the most dimensions.
  if (to == nullptr && from == nullptr) return INT_MAX;
  return is_host(to_device) && is_host(from_device) && depth >= 1 ? 0 : EINVAL;
}

/// An `omp_depend_t`.
using DependObject = std::array<void*, 2>;

/// Runs a copy of `step` as a task that has these objects in its `depend` clause.
template <class Step>
void defer(Step step, int count, DependObject* objects) {
  // As GCC lays the clause out: a zero, the number of items, how many there are of three other
  // kinds, and the objects' addresses.
  std::vector<std::uintptr_t, PrivateAllocator<std::uintptr_t>> words(5);
  for (int at = 0; at < count; ++at) words.push_back(address_of(&objects[at]));
  words[1] = words.size() - 5;
  spawn(member(), {.body = [](void* copy) { (*static_cast<Step*>(copy))(); },
                   .data = &step,
                   .bytes = sizeof step,
                   .alignment = alignof(Step),
                   .may_defer = true,
                   .dependences = Dependences(reinterpret_cast<void**>(words.data()))});
}

}  // namespace

extern "C" {

void* omp_target_alloc(std::size_t bytes, int device) {
  return is_host(device) ? std::malloc(bytes) : nullptr;
}
void omp_target_free(void* block, int device) {
  if (is_host(device)) std::free(block);
}
int omp_target_is_present(const void* /*address*/, int device) { return is_host(device) ? 1 : 0; }
// The host's memory cannot stand for other memory of the host.
int omp_target_associate_ptr(const void*, const void*, std::size_t, std::size_t, int) {
  return EINVAL;
}
int omp_target_disassociate_ptr(const void*, int) { return EINVAL; }

int omp_target_memcpy(std::byte* to, const std::byte* from, std::size_t bytes,
                      std::size_t to_offset, std::size_t from_offset, int to_device,
                      int from_device) {
  if (!is_host(to_device) || !is_host(from_device)) return EINVAL;
  std::memcpy(to + to_offset, from + from_offset, bytes);
  return 0;
}

int omp_target_memcpy_rect(std::byte* to, std::byte* from, std::size_t element_bytes, int depth,
                           const std::size_t* volume, const std::size_t* to_offsets,
                           const std::size_t* from_offsets, const std::size_t* to_extents,
                           const std::size_t* from_extents, int to_device, int from_device) {
  if (const int answer = answer_without_copy(to, from, depth, to_device, from_device))
    return answer;
  copy_rectangle({to, to_offsets, to_extents}, {from, from_offsets, from_extents}, element_bytes,
                 depth, volume);
  return 0;
}

int omp_target_is_accessible(const void* address, std::size_t /*bytes*/, int device) {
  return address != nullptr && is_host(device) ? 1 : 0;
}
void* omp_get_mapped_ptr(void* address, int device) { return is_host(device) ? address : nullptr; }

void* omp_target_memset(void* block, int value, std::size_t bytes, int device) {
  return is_host(device) ? std::memset(block, value, bytes) : block;
}

int omp_target_memcpy_async(std::byte* to, const std::byte* from, std::size_t bytes,
                            std::size_t to_offset, std::size_t from_offset, int to_device,
                            int from_device, int count, DependObject* objects) {
  if (!is_host(to_device) || !is_host(from_device)) return EINVAL;
  defer([=] { std::memcpy(to + to_offset, from + from_offset, bytes); }, count, objects);
  return 0;
}

int omp_target_memcpy_rect_async(std::byte* to, std::byte* from, std::size_t element_bytes,
                                 int depth, const std::size_t* volume,
                                 const std::size_t* to_offsets, const std::size_t* from_offsets,
                                 const std::size_t* to_extents, const std::size_t* from_extents,
                                 int to_device, int from_device, int count, DependObject* objects) {
  if (const int answer = answer_without_copy(to, from, depth, to_device, from_device))
    return answer;
  const Rectangle target{to, to_offsets, to_extents};
  const Rectangle source{from, from_offsets, from_extents};
  defer([=] { copy_rectangle(target, source, element_bytes, depth, volume); }, count, objects);
  return 0;
}

void* omp_target_memset_async(void* block, int value, std::size_t bytes, int device, int count,
                              DependObject* objects) {
  if (is_host(device)) defer([=] { std::memset(block, value, bytes); }, count, objects);
  return block;
}

}  // extern "C"

}  // namespace edgedsm::openmp
