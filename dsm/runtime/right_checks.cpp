// The half of a check that may wait for the network.
#include "runtime/right_checks.hpp"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "linux/preserving_call.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "multiedge/descriptor.hpp"
#include "multiedge/virtual_time.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {
namespace {

using rewritten::Check;

/// It spares each check a fence of its own.
void fence_all_threads() { syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0); }

void empty_checked_ranges(const Workers& workers) {
  fence_all_threads();
  workers.for_each([](const Worker& worker) { worker.empty_checked_ranges(); });
  // Now a store is either visible to the release that follows, or fails the check after it.
  fence_all_threads();
}

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used]] void edgedsm_obtain_right(const Check& check) {
  if (process.runtime == nullptr) return;  // in a forked child
  if (this_worker != nullptr) this_worker->checked_ranges = &edgedsm_checked_ranges;
  RightChecks::Slot& slot = right_checks.slot_of(check.address);
  const std::optional<ProgramView::Place> place = process.memory->locate(check.address);
  if (!place) return slot.private_page.store(check.address >> 12);
  const int error = errno;
  on_private_stack([check, place = *place, &slot] {
    multiedge::virtual_time::order();
    const Running running(Running::runtime);
    Rights& rights = process.runtime->rights;
    Rights::Held& held = rights.held(place.page);
    held.address = check.address - place.offset;
    const Extent& extent = *process.memory->extents().find(reinterpret_cast<void*>(check.address));
    held.bytes = std::min(process.memory->page_bytes(),
                          Extents::start_of(extent) + extent.view.size() - held.address);
    slot.held = &held;
    if (check.needs == Check::Needs::guard) return rights.guard(place.page);
    rights.require(place, check.needs == Check::Needs::load ? Rights::reading : Rights::writing);
  });
  errno = error;
}

void begin_right_checks(Runtime& runtime) {
  if (runtime.messenger.nodes() == 1) return right_checks.state.store(RightChecks::State::one_node);
  multiedge::checked(syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0),
                     "the DSM needs the system call membarrier");
  runtime.rights.after_loss = [&runtime] { empty_checked_ranges(runtime.workers); };
  right_checks.word_shift = runtime.rights.word_shift();
  right_checks.state = RightChecks::State::on;
}

void end_right_checks() { right_checks.state = RightChecks::State::off; }

}  // namespace edgedsm

asm(EDGEDSM_PRESERVING_ENTRY("edgedsm_after_failed_check", "edgedsm_obtain_right", 1));
asm(".hidden edgedsm_after_failed_check");
