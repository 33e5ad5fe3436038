// Linked into every distributed program. Its thread-locals must be the executable's own, since the
// program's code reaches them at fixed offsets.

_Thread_local char* edgedsm_thread_pointer;

// Those of libstdc++ that its headers use.
_Thread_local void* edgedsm_once_callable __asm__("_ZSt15__once_callable");
_Thread_local void (*edgedsm_once_call)(void) __asm__("_ZSt11__once_call");

// The loader calls this before any constructor.
void edgedsm_before_constructors(void);
__attribute__((used, section(".preinit_array"))) static void (*const first_of_all)(void) =
    edgedsm_before_constructors;
