// Tells ThreadSanitizer that what a thread did before it sent frames precedes the answers to them.
// Otherwise the reuse of an acknowledged frame's memory looks like a race with its sender's reads.
#pragma once

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

namespace multiedge {

#ifdef __SANITIZE_THREAD__
inline char the_network;
inline void before_frames_leave() { __tsan_release(&the_network); }
inline void after_frames_arrive() { __tsan_acquire(&the_network); }
#else
inline void before_frames_leave() {}
inline void after_frames_arrive() {}
#endif

}  // namespace multiedge
