// The job's key, and the secrets that come from it. docs/security.md says what they protect.
#pragma once

#include "multiedge/job.hpp"

namespace multiedge {

enum class Purpose : std::uint8_t { token, sequence, probe, cipher, wrapping };

/// A secret of its own for each purpose and pair of numbers. It tells nothing of `key`.
Job::Key derive(const Job::Key& key, Purpose purpose, std::size_t first = 0,
                std::size_t second = 0);

/// `Job::share_key` for a job whose exchanges others can read: node 0 wraps the key for each node,
/// with a secret that the two agree on by X25519.
Job::Key share_key_in_public(Job& job);

}  // namespace multiedge
