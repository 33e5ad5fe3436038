#include "runtime/runtime.hpp"

#include <unistd.h>

#include "coherence/protocol_library.hpp"
#include "linux/process.hpp"
#include "runtime/host_limits.hpp"
#include "stats/call_sites.hpp"

namespace edgedsm {
namespace {

Settings fit_for(const multiedge::Job& job, Settings settings) {
  if (job.wants(multiedge::Feed::sharing)) settings.fit_for_sharing_profile();
  return settings;
}

Tuning tuning_for(const multiedge::Job& job, const Settings& settings, std::size_t threads) {
  Tuning tuning = Tuning::of(settings, job.nodes());
  tuning.fit_to_workers(threads);
  // Twins may take an eighth of the node's memory.
  const auto host_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const std::size_t bytes =
      settings.memory != 0 ? settings.memory : host_bytes / job.nodes_on_host();
  tuning.most_dirty_pages = bytes / 8 / settings.block;
  tuning.dirty_pages = std::min(tuning.dirty_pages, tuning.most_dirty_pages);
  tuning.pages_in_flight = std::min(tuning.pages_in_flight, tuning.most_dirty_pages / 2);
  tuning.update_inbox_bytes = std::min(tuning.update_inbox_bytes, bytes / 16);
  tuning.objects = objects_that_fit(job, tuning.objects);
  // On one node a striped lock costs less than the protocol's locks.
  if (job.nodes() == 1) tuning.home_atomics = false;
  return tuning;
}

const Tuning& fit_to_cores(Tuning& tuning, const multiedge::Endpoint& endpoint) {
  if (endpoint.has_spare_core()) tuning.share_work();
  return tuning;
}

}  // namespace

Runtime::Runtime(multiedge::Job& own_job, const multiedge::Config& config, Settings own_settings,
                 const ProgramImage& image)
    : job(own_job),
      settings(fit_for(job, std::move(own_settings))),
      tuning(tuning_for(job, settings, config.threads)),
      memory(settings, image, Allocator::address_bytes(tuning), job.self() == NodeId{0},
             tuning.threads_per_node, waiter),
      instruments(
          job, waiter,
          job.wants(multiedge::Feed::sharing)
              ? std::make_unique<SharingTracker>(job, memory, memory, image.load_address, waiter)
              : nullptr,
          job.wants(multiedge::Feed::names)
              ? std::make_unique<MemoryNames>(job, multiedge::Feed::names, memory,
                                              image.load_address)
              : nullptr),
      pages(instruments.sharing != nullptr ? static_cast<NodeMemory&>(*instruments.sharing)
                                           : memory),
      endpoint(job, config),
      messenger(fabric, waiter, instruments, fit_to_cores(tuning, endpoint)),
      protocol(settings.protocol_is_library()
                   ? load_protocol(settings.protocol, protocol_parts)
                   : make_built_in(settings.protocol, protocol_parts, messenger,
                                   policy_maker(settings.policy, protocol_options,
                                                instruments.counters, job.self(), job.nodes()))),
      atomics(messenger, memory, locks, rights, directory, protocol->atomics()),
      teams(
          messenger, static_cast<int>(config.threads),
          {.before_remote_start = [this] { share_memory(); },
           .begin_here = [this](int worker, const Task& task) { workers.begin_here(worker, task); },
           .other_threads = [this] { return workers.other_threads(); },
           .count_workers =
               [this](int more) {
                 instruments.serial.add_workers(more, workers.account_of(0)->last_site());
               }}),
      idle_nodes(image.starts_workers),
      spin_watch(*this, image.load_address),
      recorder(
          messenger, protocol_options, instruments,
          [this](int worker) { return workers.account_of(worker); },
          [this] { return memory_keeper.peak_bytes(); }, image.load_address) {
  if (const std::optional<Page> first = memory.page_of(memory.heap().data()))
    prepare_call_sites(memory.heap(), memory.data({*first, 1}).data());
  protocol_options.refuse_unknown();
  if (settings.is_lazy_release()) {
    instruments.uses =
        std::make_unique<UseSample>(memory, memory.pages(), instruments, waiter, index(job.self()));
  }
  messenger.use(*protocol);
  fabric.add_region(
      NodeMemory::region, memory.runtime_view(),
      [this](std::uint64_t offset, std::uint64_t bytes) {
        protocol->before_read(memory.pages_at(offset, bytes));
      },
      [this](std::uint64_t offset, std::uint64_t bytes) {
        protocol->after_read(memory.pages_at(offset, bytes));
      });
  if (job.self() != NodeId{0}) memory.protect();
}

void Runtime::share_memory() {
  if (process.extension != nullptr && !memory.is_protected()) process.extension->before_sharing();
  directory.begin_sharing([this] { memory.protect(); });
}

bool Runtime::resolve_fault(const void* address, Signals::Attempt attempt) {
  using Attempt = Signals::Attempt;
  const std::optional<Page> page = memory.page_of(address);
  if (!page || !memory.is_protected()) return false;
  if (attempt == Attempt::execute && !memory.is_executable()) return false;
  if (process.extension != nullptr && process.extension->overflowed_stack(address) != 0)
    return false;
  if (instruments.traps.wants_retry(address)) return true;
  note_trap(instruments.traps.trap_ns());
  if (this_worker != nullptr)
    note_fault(this_worker->faulting_instruction, instruments.false_sharing.holds(*page));
  const Booked handling(instruments, Activity::protocol);
  Access wanted = attempt == Attempt::write ? Access::write : Access::read;
  UseSample* const uses = instruments.uses.get();
  // The page was closed only for the sample's sake, so this is none of the protocol's faults.
  if (uses != nullptr && memory.access(*page) != Access::none && uses->note_use(*page)) return true;
  if (spin_watch.sampler().admit(address, *page, wanted)) return true;
  if (attempt == Attempt::unknown && memory.opening(*page) == Access::read &&
      memory.refresh(*page) == Access::read)
    wanted = Access::write;
  if (memory.ceiling(*page, ProgramView::Limiter::program) < wanted) return false;
  if (instruments.sharing && instruments.sharing->admit(address, *page, wanted)) return true;
  (wanted == Access::write ? write_faults : read_faults).add();
  // Another thread was first, or the page has been closed behind the protocol's back.
  if (memory.access(*page) >= wanted && memory.refresh(*page) >= wanted) return true;
  const bool lacks_right = memory.ceiling(*page, ProgramView::Limiter::rights) < wanted;
  const Waiting waiting({"the page of", reinterpret_cast<std::uintptr_t>(address)});
  const Span span(instruments, Event::fault, reinterpret_cast<std::uintptr_t>(address),
                  wanted == Access::write ? 1 : 0);
  if (lacks_right) {
    rights.fault(*page, wanted);
    return true;
  }
  waiter.this_thread().fault_offset =
      memory.locate(reinterpret_cast<std::uintptr_t>(address))->offset;
  if (this_worker != nullptr)
    waiter.this_thread().fault_instruction = this_worker->faulting_instruction;
  protocol->fault(*page, wanted);
  if (uses != nullptr) uses->note_use(*page);
  // Prebuilt code may be using a word of another node's page as a flag. The instruction has yet to
  // run.
  if (process.extension != nullptr && this_worker != nullptr &&
      directory.known(*page) != messenger.self() &&
      process.extension->may_be_unseen_atomic(this_worker->faulting_instruction))
    rights.guard(*page);
  return true;
}

}  // namespace edgedsm
