// libstdc++ guards some of the program's objects with private mutexes: the lists of iterators that
// containers keep under _GLIBCXX_DEBUG, and the target of an `osyncstream`. Here one mutex of the
// whole job guards them all.
#include <pthread.h>

#include "io/carry.hpp"
#include "pthreads/job_wide.hpp"

namespace edgedsm::distribute {
namespace {

struct LibraryMutex {
  static constexpr const char* name = "libstdc++'s mutex";
  pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
};

Register with_lists_locked(void* function, const Registers& given) {
  if (!must_carry()) return call_with(function, given);
  pthread_mutex_t& mutex = job_wide<LibraryMutex>().mutex;
  pthread_mutex_lock(&mutex);
  const Register result = call_with(function, given);
  pthread_mutex_unlock(&mutex);
  return result;
}

}  // namespace

#define GIVES_MUTEX(name)                                                 \
  EDGEDSM_STAND_IN(name) {                                                \
    if (!must_carry()) return call_with(NextSymbol<#name>::get(), given); \
    return reinterpret_cast<Register>(&job_wide<LibraryMutex>().mutex);   \
  }
#define CHANGES_LIST(name) \
  EDGEDSM_STAND_IN(name) { return with_lists_locked(NextSymbol<#name>::get(), given); }

GIVES_MUTEX(_ZN11__gnu_debug19_Safe_iterator_base12_M_get_mutexEv)
GIVES_MUTEX(_ZN11__gnu_debug19_Safe_sequence_base12_M_get_mutexEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_iterator_base9_M_attachEPNS_19_Safe_sequence_baseEb)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_iterator_base9_M_detachEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_sequence_base13_M_detach_allEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_sequence_base18_M_detach_singularEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_sequence_base22_M_revalidate_singularEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_sequence_base7_M_swapERS0_)
CHANGES_LIST(_ZN11__gnu_debug25_Safe_local_iterator_base9_M_attachEPNS_19_Safe_sequence_baseEb)
CHANGES_LIST(_ZN11__gnu_debug25_Safe_local_iterator_base9_M_detachEv)
CHANGES_LIST(_ZN11__gnu_debug30_Safe_unordered_container_base13_M_detach_allEv)
CHANGES_LIST(_ZN11__gnu_debug30_Safe_unordered_container_base7_M_swapERS0_)

// Since GCC 16.
GIVES_MUTEX(_ZSt19__syncbuf_get_mutexPv)
GIVES_MUTEX(_ZNK11__gnu_debug19_Safe_sequence_base12_M_get_mutexEv)
CHANGES_LIST(_ZN11__gnu_debug19_Safe_iterator_base9_M_attachEPKNS_19_Safe_sequence_baseEb)
CHANGES_LIST(
    _ZN11__gnu_debug25_Safe_local_iterator_base9_M_attachEPKNS_30_Safe_unordered_container_baseEb)
CHANGES_LIST(_ZNK11__gnu_debug19_Safe_sequence_base13_M_detach_allEv)
CHANGES_LIST(_ZNK11__gnu_debug19_Safe_sequence_base18_M_detach_singularEv)
CHANGES_LIST(_ZNK11__gnu_debug19_Safe_sequence_base22_M_revalidate_singularEv)
CHANGES_LIST(_ZNK11__gnu_debug19_Safe_sequence_base7_M_swapERKS0_)
CHANGES_LIST(_ZNK11__gnu_debug30_Safe_unordered_container_base13_M_detach_allEv)
CHANGES_LIST(_ZNK11__gnu_debug30_Safe_unordered_container_base7_M_swapERKS0_)

}  // namespace edgedsm::distribute
