// What a node tells the launcher of its site tables, from which the launcher works out the causes.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>

#include "stats/site_table.hpp"

namespace edgedsm {

/// The object has two members. `kinds` has each kind's sums, and its costliest `places`.
/// `barriers` lists the waits at barriers by their length. A row has the barrier, its number
/// of workers, whether it was laden, and the count, nanoseconds and data nanoseconds of the waits.
/// Its last member says whether it counts the phases that lead to the barrier, instead of waits.
/// Places are named only if the program's `load_address` is given, since that reads its symbols.
nlohmann::ordered_json report_sites(std::span<const Absence> absences,
                                    std::optional<std::uintptr_t> load_address);

}  // namespace edgedsm
