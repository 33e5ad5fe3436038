// `std::atomic_load` and its kin for `shared_ptr`. libstdc++ guards them with mutexes among its own
// statics, which would keep out the threads of one node only.
#include <memory>

#include "pthreads/job_wide.hpp"
#include "pthreads/monitor.hpp"

namespace {

using namespace edgedsm::distribute;

struct SharedPointerLock {
  static constexpr const char* name = "atomic shared_ptr";
  edsm_lock_t lock;
};

edsm_lock_t* shared_pointer_lock() { return &job_wide<SharedPointerLock>().lock; }

}  // namespace

std::_Sp_locker::_Sp_locker(const void* /*pointer*/) noexcept : _M_key1(), _M_key2() {
  edsm_lock(shared_pointer_lock());
}
std::_Sp_locker::_Sp_locker(const void* pointer, const void* /*other*/) noexcept
    : _Sp_locker(pointer) {}
std::_Sp_locker::~_Sp_locker() { edsm_unlock(shared_pointer_lock()); }
