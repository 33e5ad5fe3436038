// What the placer of libraries and the restart that loads it agree on.
#pragma once

/// The largest stack limit with which a process can start and still have its libraries placed.
#define PLACER_STACK_BYTES (1UL << 30)
/// Between such a stack and the libraries, for what the kernel and the dynamic linker map.
#define PLACER_SPARE_BYTES (64UL << 20)
