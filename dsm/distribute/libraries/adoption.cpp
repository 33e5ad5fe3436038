#include "libraries/adoption.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/core.hpp"
#include "core/thread_locals.hpp"
#include "libraries/editing.hpp"
#include "libraries/imports.hpp"
#include "libraries/loader_calls.hpp"
#include "libraries/machine_code.hpp"
#include "libraries/membership.hpp"
#include "libraries/openblas.hpp"
#include "linux/process.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

/// What this node knows of a library. It is never freed.
struct Adopted {
  std::optional<Constructors> constructors;
  /// For each part of its statics, until they have been given them.
  std::vector<std::vector<std::byte>> initial_values;
};
constinit std::array<Adopted*, Libraries::most> adopted{};

/// For each library that has any, in a list that a signal handler may read.
struct Traps {
  std::vector<Trap> sorted;
  const Traps* next;
};
constinit std::atomic<const Traps*> all_traps{nullptr};

struct Arguments {
  int count;
  char** words;
  char** environment;
};
constinit Arguments arguments{};

/// For the variables of all the libraries that `dlopen` loads.
constexpr std::size_t later_library_bytes = std::size_t{64} << 20;

void patch(const LoadedObject& object) {
  std::vector<Trap> traps = patch_atomic_instructions(object);
  if (!traps.empty()) all_traps = new Traps{std::move(traps), all_traps};
}

/// Such code keeps its choice in its variables, where a node whose processor lacks the feature
/// would find it. Nothing can hide a feature from it.
void refuse_own_choices(const LoadedObject& object) {
  // libgfortran chooses only for MATMUL, so it is the callers of that which count.
  if (object.file_name().starts_with("libgfortran.so")) return;
  const bool multiplies = object.dynamic().imports("_gfortran_matmul_");
  if (!multiplies && !asks_for_features(object)) return;
  fail_with(
      "{} {} chooses its instructions by the processor's features, but {}: choose hosts that are "
      "alike, or use a build for one fixed processor",
      object.file_name().empty() ? "the program" : object.file_name(),
      multiplies ? "calls Fortran's MATMUL, which" : "has code that", process.unlike_processors);
}

void share_statics(const Library& library, Bytes view) {
  if (holds(view, library.object.memory_of(*library.object.segment(PT_DYNAMIC)).data())) {
    fail_with("{} has the loader's tables among its variables: link it with -Wl,-z,relro",
              library.object.dlpi_name);
  }
  Runtime& runtime = *this_node.runtime;
  PageRun pages{};
  try {
    pages = runtime.memory.add_statics(view);
  } catch (const std::length_error&) {
    fail_with(
        "the libraries that dlopen has loaded have more than {} MiB of variables: link the program "
        "with {} instead",
        later_library_bytes >> 20, library.object.dlpi_name);
  }
  // Its loads and stores may be atomic ones, and we cannot see which.
  if (library.prebuilt && this_node.nodes > 1) runtime.rights.guard_here(pages);
}

}  // namespace

const Library& adopt(const LoadedObject& object, const std::optional<Constructors>& constructors) {
  const Library& library = libraries.add(object);
  adopted[library.number] = new Adopted{constructors, {}};
  return library;
}

void share(const Library& library, bool will_construct) {
  if (process.unlike_processors != nullptr) refuse_own_choices(library.object);
  check_imports(library.object);
  bind_loader_calls(library.object);
  if (this_node.nodes > 1) keep_openblas_to_one_thread(library.object);
  if (library.number == 0) return;
  while_relocating(library.object, [&] { redirect_descriptors(library); });
  if (library.prebuilt && this_node.nodes > 1) patch(library.object);
  for (const auto& [view, initialised_bytes] : library.object.statics()) {
    if (will_construct)
      adopted[library.number]->initial_values.emplace_back(view.data(), &view[initialised_bytes]);
    share_statics(library, view);
  }
}

void construct_from(std::size_t first) {
  const std::span<const Library> fresh = libraries.all().subspan(first);
  for (const Library& library : fresh) {
    const auto values = std::move(adopted[library.number]->initial_values);
    const std::vector<Statics> parts = library.object.statics();
    for (std::size_t part = 0; part < values.size(); ++part)
      std::ranges::copy(values[part], parts[part].view.begin());
  }
  for (const Library& library : fresh) {
    if (const auto& constructors = adopted[library.number]->constructors)
      constructors->run(arguments.count, arguments.words, arguments.environment);
  }
}

void share_libraries() {
  for (const Library& library : libraries.all()) share(library, this_node.number == 0);
  if (this_node.nodes == 1) return;
  // Its own variables are private, but it counts references in objects that are shared.
  for (const LoadedObject& object : LoadedObject::all()) {
    if (object.file_name().starts_with("libstdc++.so")) patch(object);
  }
}

void construct_libraries(int argc, char** argv, char** environment) {
  arguments = {argc, argv, environment};
  construct_from(0);
}

std::size_t room_for_libraries(std::size_t block_bytes) {
  std::size_t bytes = later_library_bytes;
  for (const Library& library : libraries.all().subspan(1)) {
    for (const Statics& part : library.object.statics())
      bytes += round_up(part.view.size(), block_bytes);
  }
  return bytes;
}

bool may_be_unseen_atomic(std::uintptr_t instruction) {
  const auto* const code = reinterpret_cast<const std::byte*>(instruction);
  const Library* const library = libraries.at(code);
  // Fortran's intrinsics read the program's arrays, and have no flags there.
  if (library == nullptr || library->object.file_name().starts_with("libgfortran.so")) return false;
  const std::optional<Functions::Function> function = Functions(library->object).at(code);
  return !(function && function->rewritten) && may_be_atomic_load(code);
}

std::uintptr_t detour_at(std::uintptr_t instruction) {
  for (const Traps* traps = all_traps; traps != nullptr; traps = traps->next) {
    const auto found = std::ranges::lower_bound(traps->sorted, instruction, {}, &Trap::instruction);
    if (found != traps->sorted.end() && found->instruction == instruction) return found->detour;
  }
  return 0;
}

// The loader calls this after the program's destructors, while every node is still there.
[[gnu::destructor(103)]] static void destroy_libraries() {
  if (this_node.runtime == nullptr || this_node.number != 0) return;
  const std::span<const Library> all = libraries.all();
  for (auto library = all.rbegin(); library != all.rend(); ++library) {
    if (const auto& constructors = adopted[library->number]->constructors)
      constructors->run_destructors();
  }
}

}  // namespace edgedsm::distribute

/// The executable's `.preinit_array` has this, so it runs before any library's constructor, this
/// one's included.
extern "C" void edgedsm_before_constructors() {
  using namespace edgedsm;
  using namespace edgedsm::distribute;
  const LoadedObject executable = LoadedObject::all().front();
  adopt(executable, std::nullopt);
  for (const LoadedObject& object : programs_part_of(executable)) {
    if (object.dlpi_phdr == executable.dlpi_phdr) continue;
    while_relocating(object, [&] { adopt(object, Constructors(object.dynamic())); });
  }
}
