// What rewritten code calls around a `volatile` access, and before an atomic instruction in a
// library. A check returns at once if the node has the right that the access needs
// (sync/rights.hpp).
//
// A check preserves every register and flag. On x86-64 its caller leaves the address at -16(%rsp),
// where it still is afterwards, and keeps nothing else below the stack pointer.
#pragma once

extern "C" {
void edgedsm_check_load();
void edgedsm_check_store();
/// Has the page guarded, after which the processor's own atomic instruction will do.
void edgedsm_check_atomic();
}

namespace edgedsm {

struct Runtime;

/// Checks do nothing before this, after `end_right_checks`, or in a job of one node.
void begin_right_checks(const Runtime& runtime);
void end_right_checks();

}  // namespace edgedsm
