#include "stats/call_sites.hpp"

#include <link.h>

#include <array>
#include <span>
#include <string_view>

namespace edgedsm {
namespace {

struct AddressRange {
  std::uintptr_t begin = 0;
  std::size_t bytes = 0;

  bool holds(std::uintptr_t address) const { return address - begin < bytes; }
};

/// What a frame pointer points to, on x86-64 and on AArch64.
struct FrameRecord {
  std::uintptr_t outer;
  std::uintptr_t return_address;
};

constinit AddressRange program_code;
/// The code of libedgedsm.so, and that of libedgedsm-distribute.so.
constinit std::array<AddressRange, 2> runtime_code;
constinit AddressRange shared_frames;
constinit const std::byte* unprotected_frames = nullptr;
// Initial-exec, or a thread's first use would call malloc, perhaps in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local AddressRange private_frames;
[[gnu::tls_model("initial-exec")]] constinit thread_local RegionScope region_scope;

std::uintptr_t region_site() {
  return region_scope.code != 0 ? region_scope.code | whole_region : 0;
}

int note_code(dl_phdr_info* object, std::size_t /*bytes*/, void* /*unused*/) {
  const std::string_view path = object->dlpi_name;
  const std::string_view file = path.substr(path.rfind('/') + 1);
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const AddressRange code{object->dlpi_addr + segment.p_vaddr, segment.p_memsz};
    if (program_code.bytes == 0) program_code = code;  // the program is listed first
    if (file.starts_with("libedgedsm.so")) runtime_code[0] = code;
    if (file.starts_with("libedgedsm-distribute.so")) runtime_code[1] = code;
  }
  return 0;
}

}  // namespace

bool is_runtime_code(std::uintptr_t address) {
  return runtime_code[0].holds(address) || runtime_code[1].holds(address);
}

void prepare_call_sites(Bytes heap, const std::byte* unprotected) {
  shared_frames = {reinterpret_cast<std::uintptr_t>(heap.data()),
                   heap.size() - sizeof(FrameRecord)};
  unprotected_frames = unprotected;
  dl_iterate_phdr(note_code, nullptr);
}

void note_private_frames(std::uintptr_t lowest, std::size_t bytes) {
  private_frames = {lowest, bytes - sizeof(FrameRecord)};
}

void set_region_scope(RegionScope scope) { region_scope = scope; }

std::uintptr_t site_of(std::uintptr_t instruction) {
  if (program_code.holds(instruction)) return instruction;
  return region_scope.code != 0 || is_runtime_code(instruction) ? region_site() : instruction;
}

// Code in assembly may keep no frame pointer, so each frame is checked to lie on a stack.
[[gnu::no_sanitize("address", "thread")]] std::uintptr_t call_site() {
  constexpr int most_frames = 32;
  constexpr std::uintptr_t most_frame_bytes = 256 << 10;
  auto frame = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  if (!private_frames.holds(frame)) return region_site();
  for (int depth = 0; depth < most_frames && frame % alignof(FrameRecord) == 0; ++depth) {
    const bool is_shared = shared_frames.holds(frame);
    if (is_shared && region_scope.code != 0 && frame > region_scope.top) break;
    const FrameRecord record = is_shared ? *reinterpret_cast<const FrameRecord*>(
                                               &unprotected_frames[frame - shared_frames.begin])
                                         : *reinterpret_cast<const FrameRecord*>(frame);
    const std::uintptr_t call = record.return_address - 1;
    if (!is_runtime_code(call)) return site_of(call);
    const bool changes_stack = !is_shared && shared_frames.holds(record.outer);
    const bool ascends = record.outer > frame && record.outer - frame < most_frame_bytes &&
                         (is_shared ? shared_frames : private_frames).holds(record.outer);
    if (!changes_stack && !ascends) break;
    frame = record.outer;
  }
  return region_site();
}

}  // namespace edgedsm
