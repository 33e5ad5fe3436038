#include "runtime/identity.hpp"

#include <fmt/ranges.h>
#include <sys/auxv.h>
#include <sys/personality.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <span>
#include <sstream>

#include "base/failure.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {
namespace {

/// What must be equal on every node for addresses and messages to mean the same.
struct Identity {
  std::size_t file_hash;
  std::uintptr_t load_address;
  std::size_t settings_hash;
  /// As `describe_libraries` gives them.
  std::string libraries;
};

/// Empty if none of these notes is a build ID.
std::string_view build_id_among(std::string_view notes, std::size_t alignment) {
  const auto padded = [=](std::size_t bytes) { return (bytes + alignment - 1) & -alignment; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t body = padded(sizeof note + note.n_namesz);
    if (body + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with(ELF_NOTE_GNU)) {
      return notes.substr(body, note.n_descsz);
    }
    notes.remove_prefix(std::min(notes.size(), padded(body + note.n_descsz)));
  }
  return {};
}

/// The first line of `text` that `other` does not have in the same place.
std::string_view first_difference(std::string_view text, std::string_view other) {
  const auto equal =
      static_cast<std::size_t>(std::ranges::mismatch(text, other).in1 - text.begin());
  text.remove_prefix(text.substr(0, equal).rfind('\n') + 1);
  return text.empty() ? "no further library" : text.substr(0, text.find('\n'));
}

std::string without_addresses(const std::string& libraries) {
  std::istringstream lines(libraries);
  std::string builds;
  for (std::string line; std::getline(lines, line);) {
    builds.append(line, 0, line.rfind(" at ")).push_back('\n');
  }
  return builds;
}

}  // namespace

std::string describe_build(const LoadedObject& library) {
  for (const Elf64_Phdr& segment : library.segments()) {
    if (segment.p_type != PT_NOTE) continue;
    const std::string_view notes(reinterpret_cast<const char*>(library.memory_of(segment).data()),
                                 segment.p_filesz);
    const std::string_view id = build_id_among(notes, segment.p_align == 8 ? 8 : 4);
    if (id.empty()) continue;
    const std::vector<std::uint8_t> digits(id.begin(), id.end());
    return fmt::format("build ID {:02x}", fmt::join(digits, ""));
  }
  // Its memory will not do: by now that holds this node's addresses and its constructors' work.
  std::ostringstream bytes;
  bytes << std::ifstream(library.dlpi_name).rdbuf();
  multiedge::checked(bytes.fail() ? -1 : 0, library.dlpi_name);
  return fmt::format("no build ID, hash {:016x}", std::hash<std::string_view>()(bytes.view()));
}

std::string describe_libraries() {
  std::string lines;
  for (const LoadedObject& object : LoadedObject::all()) {
    // The kernel places the vDSO and the dynamic linker, and a program has no pointers into them.
    if (object.file_name().empty() || object.dlpi_addr == getauxval(AT_SYSINFO_EHDR) ||
        object.dlpi_addr == getauxval(AT_BASE))
      continue;
    lines += fmt::format("{} ({}) at {:#x}\n", object.file_name(), describe_build(object),
                         object.dlpi_addr);
  }
  return lines;
}

void check_identities(multiedge::Job& job, const ProgramImage& image, std::string libraries,
                      std::string_view settings) {
  const Identity own{image.file_hash, image.load_address, std::hash<std::string_view>()(settings),
                     std::move(libraries)};
  const std::vector<std::string> all = job.exchange(fmt::format(
      "{} {} {} {}", own.file_hash, own.load_address, own.settings_hash, own.libraries));
  if (job.self() != NodeId{0}) return;
  // Containers may forbid it, and then only the program's own addresses can be made equal.
  const bool fixed_addresses = (personality(0xffffffff) & ADDR_NO_RANDOMIZE) != 0;
  const std::string own_builds = without_addresses(own.libraries);
  bool warned = false;
  for (std::size_t node = 1; node < all.size(); ++node) {
    Identity other{};
    std::istringstream fields(all[node]);
    fields >> other.file_hash >> other.load_address >> other.settings_hash >> std::ws;
    std::getline(fields, other.libraries, '\0');
    if (other.file_hash != own.file_hash) fail_with("node {} runs a different binary", node);
    if (other.settings_hash != own.settings_hash) fail_with("node {} has different settings", node);
    if (other.load_address != own.load_address) {
      fail_with("node {} has the program at a different load address: link it with -no-pie", node);
    }
    if (other.libraries == own.libraries) continue;
    if (const std::string builds = without_addresses(other.libraries); builds != own_builds) {
      fail_with(
          "node {} has {}, where node 0 has {}; every host needs the same build of each library",
          node, first_difference(builds, own_builds), first_difference(own_builds, builds));
    }
    if (fixed_addresses) {
      fail_with("node {} has its libraries at different load addresses: {}, where node 0 has {}",
                node, first_difference(other.libraries, own.libraries),
                first_difference(own.libraries, other.libraries));
    }
    if (!std::exchange(warned, true)) {
      say("address randomisation is on, so pointers into libraries, such as stdout, must stay out "
          "of shared memory");
    }
  }
}

}  // namespace edgedsm
