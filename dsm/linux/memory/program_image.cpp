#include "linux/memory/program_image.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

#include "base/bytes.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {
namespace {

#if defined(__x86_64__)
constexpr unsigned copy_relocation = R_X86_64_COPY;
#elif defined(__aarch64__)
constexpr unsigned copy_relocation = R_AARCH64_COPY;
#else
#error "EdgeDSM runs on x86-64 and AArch64"
#endif

void check_linking(const DynamicSection& dynamic, Bytes statics) {
  const auto shared = [&](const Elf64_Rela& relocation) {
    return holds(statics, dynamic.target(relocation));
  };
  if (std::ranges::any_of(dynamic.function_relocations(), shared)) {
    throw std::runtime_error(
        "the program's table of library functions lies among its shared statics: link it with "
        "`edgedsm cc`, or with -Wl,-z,relro,-z,now");
  }
  for (const Elf64_Rela& relocation : dynamic.relocations()) {
    if (ELF64_R_TYPE(relocation.r_info) == copy_relocation && shared(relocation)) {
      throw std::runtime_error(
          fmt::format("the library variable `{}` lies among the program's shared statics: compile "
                      "every file with `edgedsm cc`, or with -fPIC",
                      dynamic.symbol(relocation)));
    }
  }
}

bool starts_workers(const DynamicSection& dynamic) {
  const auto starts = [&](const Elf64_Rela& relocation) {
    const std::string_view name = dynamic.symbol(relocation);
    return name == "edsm_run" || name == "edsm_start" || name.starts_with("edsm_parmacs_");
  };
  return std::ranges::any_of(dynamic.function_relocations(), starts) ||
         std::ranges::any_of(dynamic.relocations(), starts);
}

std::size_t hash_own_file() {
  const multiedge::Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "/proc/self/exe");
  struct stat status{};
  multiedge::checked(fstat(file.get(), &status), "/proc/self/exe");
  const Reservation room(status.st_size);
  const Bytes view = room.bytes();
  void* const mapped =
      mmap(view.data(), view.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0);
  multiedge::checked(mapped == MAP_FAILED ? -1 : 0, "/proc/self/exe");
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(view.data()), view.size()});
}

}  // namespace

ProgramImage ProgramImage::inspect() {
  const LoadedObject program = LoadedObject::all().front();
  const Elf64_Phdr* const stack = program.segment(PT_GNU_STACK);
  for (const Statics& part : program.statics()) check_linking(program.dynamic(), part.view);
  return {.statics = program.statics(),
          .load_address = program.dlpi_addr,
          .file_hash = hash_own_file(),
          .starts_workers = edgedsm::starts_workers(program.dynamic()),
          .runs_stack = stack != nullptr && (stack->p_flags & PF_X) != 0};
}

std::size_t ProgramImage::statics_bytes(std::size_t block_bytes) const {
  std::size_t bytes = library_bytes;
  for (const Statics& part : statics) bytes += round_up(part.view.size(), block_bytes);
  return bytes;
}

std::size_t thread_local_bytes() {
  std::size_t bytes = 0;
  for (const LoadedObject& object : LoadedObject::all()) {
    for (const Elf64_Phdr& segment : object.segments()) {
      if (segment.p_type == PT_TLS) bytes += segment.p_memsz + segment.p_align;
    }
  }
  return bytes;
}

}  // namespace edgedsm
