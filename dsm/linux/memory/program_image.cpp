#include "linux/memory/program_image.hpp"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <vector>

#include "linux/memory/descriptor.hpp"

namespace edgedsm {
namespace {

#if defined(__x86_64__)
constexpr unsigned copy_relocation = R_X86_64_COPY;
#elif defined(__aarch64__)
constexpr unsigned copy_relocation = R_AARCH64_COPY;
#else
#error "EdgeDSM runs on x86-64 and AArch64"
#endif

constexpr std::uintptr_t page_mask = 4095;

std::vector<dl_phdr_info> loaded_objects() {
  std::vector<dl_phdr_info> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<dl_phdr_info>*>(list)->push_back(*object);
        return 0;
      },
      &objects);
  return objects;
}

std::span<const Elf64_Phdr> segments(const dl_phdr_info& object) {
  return {object.dlpi_phdr, object.dlpi_phnum};
}

/// The last writable segment, less the part that the loader makes read-only.
void find_statics(const dl_phdr_info& program, ProgramImage& image) {
  std::uintptr_t begin = 0;
  std::uintptr_t file_end = 0;
  std::uintptr_t end = 0;
  std::uintptr_t read_only_end = 0;
  for (const Elf64_Phdr& segment : segments(program)) {
    const std::uintptr_t start = program.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_GNU_RELRO) read_only_end = start + segment.p_memsz;
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
    if (begin == 0) begin = start;
    if (segment.p_filesz != 0) file_end = start + segment.p_filesz;
    end = start + segment.p_memsz;
  }
  for (const Elf64_Phdr& segment : segments(program)) {
    // Some linkers give the read-only part a segment of its own, with a gap after it.
    const std::uintptr_t start = program.dlpi_addr + segment.p_vaddr;
    if (segment.p_type == PT_LOAD && start == begin && start + segment.p_memsz <= read_only_end) {
      begin = 0;
    } else if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 && begin == 0) {
      begin = start;
    }
  }
  begin = std::max(begin, read_only_end) & ~page_mask;
  end = std::max(begin, (end + page_mask) & ~page_mask);
  image.statics = {reinterpret_cast<std::byte*>(begin), end - begin};
  image.initialised_bytes = std::max(begin, file_end) - begin;
}

class DynamicSection {
 public:
  explicit DynamicSection(const dl_phdr_info& program) : base_(program.dlpi_addr) {
    for (const Elf64_Phdr& segment : segments(program)) {
      if (segment.p_type == PT_DYNAMIC) {
        entries_ = reinterpret_cast<const Elf64_Dyn*>(base_ + segment.p_vaddr);
      }
    }
  }

  std::span<const Elf64_Rela> relocations(Elf64_Sxword table, Elf64_Sxword size) const {
    return {reinterpret_cast<const Elf64_Rela*>(value(table)), value(size) / sizeof(Elf64_Rela)};
  }
  std::byte* target(const Elf64_Rela& relocation) const {
    return reinterpret_cast<std::byte*>(base_ + relocation.r_offset);
  }
  const char* symbol(const Elf64_Rela& relocation) const {
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(value(DT_SYMTAB));
    return reinterpret_cast<const char*>(value(DT_STRTAB)) +
           symbols[ELF64_R_SYM(relocation.r_info)].st_name;
  }

 private:
  // The loader has already added the load address to those values that are addresses.
  std::uintptr_t value(Elf64_Sxword tag) const {
    for (const Elf64_Dyn* entry = entries_; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == tag) return entry->d_un.d_val;
    }
    return 0;
  }

  std::uintptr_t base_;
  const Elf64_Dyn* entries_ = nullptr;
};

void check_linking(const dl_phdr_info& program, Bytes statics) {
  const DynamicSection dynamic(program);
  const auto shared = [&](const Elf64_Rela& relocation) {
    const std::byte* target = dynamic.target(relocation);
    return target >= statics.data() && target < statics.data() + statics.size();
  };
  if (std::ranges::any_of(dynamic.relocations(DT_JMPREL, DT_PLTRELSZ), shared)) {
    throw std::runtime_error(
        "the program's table of library functions lies among its shared statics: link it with "
        "`edgedsm cc`, or with -Wl,-z,relro,-z,now");
  }
  for (const Elf64_Rela& relocation : dynamic.relocations(DT_RELA, DT_RELASZ)) {
    if (ELF64_R_TYPE(relocation.r_info) == copy_relocation && shared(relocation)) {
      throw std::runtime_error(
          fmt::format("the library variable `{}` lies among the program's shared statics: compile "
                      "every file with `edgedsm cc`, or with -fPIC",
                      dynamic.symbol(relocation)));
    }
  }
}

bool starts_workers(const dl_phdr_info& program) {
  const DynamicSection dynamic(program);
  const auto starts = [&](const Elf64_Rela& relocation) {
    const std::string_view name = dynamic.symbol(relocation);
    return name == "edsm_run" || name == "edsm_start" || name.starts_with("edsm_parmacs_");
  };
  return std::ranges::any_of(dynamic.relocations(DT_JMPREL, DT_PLTRELSZ), starts) ||
         std::ranges::any_of(dynamic.relocations(DT_RELA, DT_RELASZ), starts);
}

bool asks_for_executable_stack(const dl_phdr_info& program) {
  return std::ranges::any_of(std::span(program.dlpi_phdr, program.dlpi_phnum),
                             [](const auto& header) {
                               return header.p_type == PT_GNU_STACK && (header.p_flags & PF_X) != 0;
                             });
}

std::size_t hash_own_file() {
  const Descriptor file(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "/proc/self/exe");
  struct stat status{};
  if (fstat(file.get(), &status) != 0) throw_errno("/proc/self/exe");
  const Reservation room(status.st_size);
  const Bytes view = room.bytes();
  if (mmap(view.data(), view.size(), PROT_READ, MAP_PRIVATE | MAP_FIXED, file.get(), 0) ==
      MAP_FAILED) {
    throw_errno("/proc/self/exe");
  }
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(view.data()), view.size()});
}

}  // namespace

ProgramImage ProgramImage::inspect() {
  const std::vector<dl_phdr_info> objects = loaded_objects();
  ProgramImage image{.load_address = objects.front().dlpi_addr, .file_hash = hash_own_file()};
  find_statics(objects.front(), image);
  check_linking(objects.front(), image.statics);
  image.starts_workers = edgedsm::starts_workers(objects.front());
  image.runs_stack = asks_for_executable_stack(objects.front());
  return image;
}

std::size_t thread_local_bytes() {
  std::size_t bytes = 0;
  for (const dl_phdr_info& object : loaded_objects()) {
    for (const Elf64_Phdr& segment : segments(object)) {
      if (segment.p_type == PT_TLS) bytes += segment.p_memsz + segment.p_align;
    }
  }
  return bytes;
}

}  // namespace edgedsm
