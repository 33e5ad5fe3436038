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

// The assembler lists the guards of local statics in a section, whose bounds the linker defines.
__attribute__((weak)) extern const void* const first_guard[] __asm__("__start_edgedsm_guards");
__attribute__((weak)) extern const void* const guards_end[] __asm__("__stop_edgedsm_guards");
const void* const* const edgedsm_guard_list[2] = {first_guard, guards_end};
