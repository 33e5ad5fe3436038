// How the nodes of a job come to share a key. docs/security.md says what it protects.
#pragma once

#include "link/secrets.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

/// `Job::share_key` for a job whose exchanges others can read: node 0 wraps the key for each node,
/// with a secret that the two agree on by X25519.
Job::Key share_key_in_public(Job& job);

}  // namespace multiedge
