/* Made with EdgeDSM's PARMACS macros. divert(-1) m4_divert(-1)

# This file works with and without `m4 -P'. Above, one of the two spellings stops the output, and
# the other lands in a C comment or is dropped. The next lines act only without -P, and give the
# builtins their prefixed names as well.
define(`edsm_prefix', `ifelse(`$1', `', `', `define(`m4_$1', defn(`$1'))edsm_prefix(shift($@))')')
edsm_prefix(`changecom', `changequote', `decr', `define', `defn', `divert', `dnl', `eval', `ifdef',
            `ifelse', `include', `incr', `popdef', `pushdef', `shift', `sinclude', `undefine')
undefine(`edsm_prefix', `len', `index')

# Callers often leave out the semicolon. So a statement is a block, and a declaration, an allocation
# and a FETCH end in a semicolon of their own. The C side is <edgedsm/parmacs.h>.
# Declarations use built-in types only, since they may come before EXTERN_ENV.

# Defines a macro that needs arguments. Its bare name, in a comment or a string, stays as it is.
m4_define(`edsm_macro', `m4_define(`$1', `m4_ifelse($'`#, 0, ``$1'', `$2')')')

# The program
m4_define(`EXTERN_ENV', `
#include <edgedsm/parmacs.h>
')
m4_define(`MAIN_ENV', `EXTERN_ENV')
m4_define(`MAIN_INITENV', `{}')
m4_define(`MAIN_END', `{ exit(0); }')
edsm_macro(`CLOCK', `{ ($1) = edsm_parmacs_clock(); }')

# Workers
edsm_macro(`CREATE', `m4_ifelse(`$2', `',
  `{ edsm_parmacs_start((void (*)(void))($1)); }',
  `{ edsm_parmacs_run((void (*)(void))($1), ($2)); }')')
edsm_macro(`WAIT_FOR_END', `{ edsm_parmacs_join(m4_ifelse(`$1', `', `__LONG_MAX__', `($1)')); }')

# Memory. A home is a number that the program gave to one of its workers, which says nothing of
# where that worker runs, so pages go to whoever touches them first.
edsm_macro(`G_MALLOC', `edsm_alloc(($1), EDSM_PARMACS_HERE, EDSM_FIRST_TOUCH);')
edsm_macro(`NU_MALLOC', `G_MALLOC(`$1')')
edsm_macro(`G_FREE', `{ edsm_free($1); }')

# The runtime knows a lock, a barrier or a condition by its address and never reads its bytes.
# Initialising one therefore writes nothing, which saves a fault and a diff. A native build zeroes it.
m4_define(`edsm_ready', `{ EDSM_PARMACS_READY(&($1), 1); }')

edsm_macro(`LOCKDEC', `long $1;')
edsm_macro(`LOCKINIT', `edsm_ready(`$1')')
edsm_macro(`LOCK', `{ edsm_lock((edsm_lock_t*)&($1)); }')
edsm_macro(`UNLOCK', `{ edsm_unlock((edsm_lock_t*)&($1)); }')

edsm_macro(`ALOCKDEC', `long $1[$2];')
edsm_macro(`ALOCKINIT', `{ EDSM_PARMACS_READY(($1), ($2)); }')
edsm_macro(`AGETL', `(($1)[$2])')
edsm_macro(`ALOCK', `{ edsm_lock((edsm_lock_t*)&($1)[$2]); }')
edsm_macro(`AULOCK', `{ edsm_unlock((edsm_lock_t*)&($1)[$2]); }')

edsm_macro(`BARDEC', `long $1;')
edsm_macro(`BARINIT', `edsm_ready(`$1')')
edsm_macro(`BARRIER', `{ edsm_barrier((edsm_barrier_t*)&($1), (int)($2)); }')
edsm_macro(`BARINCLUDE', `{}')
edsm_macro(`BAREXCLUDE', `{}')

edsm_macro(`CONDVARDEC', `long $1;')
edsm_macro(`CONDVARINIT', `edsm_ready(`$1')')
edsm_macro(`CONDVARWAIT', `{ edsm_cond_wait((edsm_cond_t*)&($1), (edsm_lock_t*)&($2)); }')
edsm_macro(`CONDVARSIGNAL', `{ edsm_cond_signal((edsm_cond_t*)&($1)); }')
edsm_macro(`CONDVARBCAST', `{ edsm_cond_broadcast((edsm_cond_t*)&($1)); }')

# Pause flags
edsm_macro(`PAUSEDEC', `long $1;')
edsm_macro(`PAUSEINIT', `{ ($1) = 0; }')
edsm_macro(`SETPAUSE', `{ edsm_pause_set((long*)&($1)); }')
edsm_macro(`CLEARPAUSE', `{ edsm_pause_clear((long*)&($1)); }')
edsm_macro(`WAITPAUSE', `{ edsm_pause_wait((long*)&($1)); }')

# Self-scheduled loops
edsm_macro(`GSDEC', `long $1[2];')
edsm_macro(`GSINIT', `{ ($1)[0] = ($1)[1] = 0; }')
edsm_macro(`GETSUB', `{ ($2) = edsm_next_subscript((long*)($1), ($3), ($4)); }')

# Fences and atomics
m4_define(`FULL_FENCE', `{ edsm_lock(&edsm_parmacs_fence); edsm_unlock(&edsm_parmacs_fence); }')
m4_define(`ACQUIRE_FENCE', `FULL_FENCE')
m4_define(`RELEASE_FENCE', `FULL_FENCE')
edsm_macro(`LOAD', `EDSM_PARMACS_LOAD(($1))')
edsm_macro(`STORE', `{ EDSM_PARMACS_STORE(($1), ($2)); }')
edsm_macro(`CAS', `EDSM_PARMACS_CAS(($1), ($2), ($3))')
edsm_macro(`FETCH_ADD', `EDSM_PARMACS_FETCH(($1), +, ($2));')
edsm_macro(`FETCH_SUB', `EDSM_PARMACS_FETCH(($1), -, ($2));')
edsm_macro(`FETCH_ADD_DOUBLE', `EDSM_PARMACS_FETCH((*($1)), +, ($2));')

# The timed part
m4_define(`SPLASH3_ROI_BEGIN', `{ if (edsm_worker() == 0) edsm_roi_begin(); }')
m4_define(`SPLASH3_ROI_END', `{ if (edsm_worker() == 0) edsm_roi_end(); }')
m4_define(`SPLASH4_ROI_BEGIN', `SPLASH3_ROI_BEGIN')
m4_define(`SPLASH4_ROI_END', `SPLASH3_ROI_END')

# Hints to simulators and tracers mean nothing here.
m4_define(`edsm_each', `m4_ifelse(`$2', `', `',
  `edsm_define_$1(`$2')edsm_each(`$1', m4_shift(m4_shift($@)))')')
m4_define(`edsm_define_hint', `m4_define(`$1', `')')
edsm_each(`hint', `NEWPROC', `AUG_ON', `AUG_OFF', `AUG_DELAY', `TRACE_ON', `TRACE_OFF',
          `REF_TRACE_ON', `REF_TRACE_OFF', `DYN_TRACE_ON', `DYN_TRACE_OFF', `DYN_REF_TRACE_ON',
          `DYN_REF_TRACE_OFF', `DYN_SIM_ON', `DYN_SIM_OFF', `DYN_SCHED_ON', `DYN_SCHED_OFF',
          `ST_LOG', `SET_HOME')

# Monitors are refused when the program is compiled: doing nothing would leave it with races.
m4_define(`edsm_define_monitor', `edsm_macro(`$1', `EDSM_PARMACS_NO_MONITORS')')
edsm_each(`monitor', `MONINIT', `MENTER', `MEXIT', `DELAY', `CONTINUE')

m4_undefine(`edsm_macro', `edsm_each', `edsm_define_hint', `edsm_define_monitor')
m4_divert(0)*/
