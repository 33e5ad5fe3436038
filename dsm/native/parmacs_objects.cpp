// What PARMACS needs of the native runtime. Native locks use their bytes, so those behind pause
// flags and loops lie in a table. It takes no lock, which a race detector would take for an order.
#include <array>
#include <atomic>

#include "base/failure.hpp"
#include "native.hpp"
#include "parmacs/objects.hpp"

namespace edgedsm {

void vfail(fmt::string_view format, fmt::format_args arguments) {
  native::fail(fmt::vformat(format, arguments));
}

namespace parmacs {
namespace {

struct Objects {
  const long* variable;
  edsm_lock_t lock;
  edsm_cond_t condition;
  edsm_barrier_t barrier;
};

constexpr unsigned table_bits = 22;
/// Plain data, so that it takes memory only where it is used.
std::array<Objects, std::size_t{1} << table_bits> table;

Objects& objects_of(const long* variable) {
  const std::size_t first =
      reinterpret_cast<std::uintptr_t>(variable) * 0x9e3779b97f4a7c15 >> (64 - table_bits);
  for (std::size_t step = 0; step < table.size(); ++step) {
    Objects& objects = table[(first + step) % table.size()];
    const std::atomic_ref slot(objects.variable);
    const long* owner = slot;
    if (owner == nullptr && slot.compare_exchange_strong(owner, variable)) return objects;
    if (owner == variable) return objects;
  }
  fail_with("a native program may have {} pause flags and loops at most", table.size());
}

}  // namespace

edsm_lock_t* lock_of(long* variable) { return &objects_of(variable).lock; }
edsm_cond_t* condition_of(long* variable) { return &objects_of(variable).condition; }
edsm_barrier_t* barrier_of(long* variable) { return &objects_of(variable).barrier; }

}  // namespace parmacs
}  // namespace edgedsm
