// The DSM never touches the bytes of these objects, so a variable's address can name its own.
#include "parmacs/objects.hpp"

namespace edgedsm::parmacs {

edsm_lock_t* lock_of(long* variable) { return reinterpret_cast<edsm_lock_t*>(variable); }
edsm_cond_t* condition_of(long* variable) { return reinterpret_cast<edsm_cond_t*>(variable); }
edsm_barrier_t* barrier_of(long* variable) { return reinterpret_cast<edsm_barrier_t*>(variable); }

}  // namespace edgedsm::parmacs
