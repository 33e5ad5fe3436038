#include "libraries/openblas.hpp"

#include "libraries/editing.hpp"

namespace edgedsm::distribute {
namespace {

int one_thread() { return 1; }

}  // namespace

void keep_openblas_to_one_thread(const LoadedObject& object) {
  void* const one = reinterpret_cast<void*>(one_thread);
  rebind(object, {{"openblas_set_num_threads", one},
                  {"openblas_set_num_threads_", one},
                  {"openblas_set_num_threads_local", one},
                  {"openblas_set_num_threads64_", one},
                  {"goto_set_num_threads", one}});
  // Its OpenMP build asks this at every call.
  if (object.dynamic().imports("blas_cpu_number")) rebind(object, {{"omp_get_max_threads", one}});
}

}  // namespace edgedsm::distribute
