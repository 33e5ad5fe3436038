// Making a loaded library part of the program.
#pragma once

#include <optional>
#include <span>

#include "core/libraries.hpp"
#include "libraries/constructors.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Registers a library whose constructors have been taken from the loader. Every node adopts the
/// same ones in the same order. This and the next need a private stack.
const Library& adopt(const LoadedObject& object, const std::optional<Constructors>& constructors);
/// Makes its variables shared and its atomic instructions safe. They read as zeros afterwards, and
/// only a node that says `will_construct` keeps their initial values.
void share(const Library& library, bool will_construct);

/// For one thread of the job, once every node has shared them: gives the libraries from number
/// `first` on their initial values, and then runs their constructors.
void construct_from(std::size_t first);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
