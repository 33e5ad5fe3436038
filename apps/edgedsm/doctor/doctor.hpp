// `edgedsm doctor`: whether jobs can run here or on a cluster, and the cure for what stops them.
#pragma once

#include <span>
#include <string>

namespace edgedsm::command {

/// Gives 1 if a check fails. Warnings leave the status at 0.
int doctor(std::span<const std::string> arguments);

/// `edgedsm doctor-node`: the doctor's part on one host, as a node of a job.
int examine_as_node();
/// What it then runs there, as one job.
[[noreturn]] void join_trial_job();

}  // namespace edgedsm::command
