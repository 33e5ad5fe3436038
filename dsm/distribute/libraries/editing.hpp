// Changing the code and the tables of a loaded object.
#pragma once

#include <functional>

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Calls `change` while the pages of `range` are writable too. They are then left with
/// `protection`.
void while_writable(Bytes range, int protection, const std::function<void()>& change);
/// The same for the part of an object that the loader has made read-only after relocating it.
void while_relocating(const LoadedObject& object, const std::function<void()>& change);

/// Stores an address, plus the relocation's addend, where the loader has put that of its symbol.
void bind(const LoadedObject& object, const Elf64_Rela& relocation, const void* address);
/// The same for each of the object's references to one of these names.
void rebind(const LoadedObject& object,
            std::initializer_list<std::pair<std::string_view, void*>> replacements);

/// Writable memory that is at most `reach_bytes` from every byte of `code`. It is never freed.
Bytes map_near(Bytes code, std::size_t bytes, std::size_t reach_bytes);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
