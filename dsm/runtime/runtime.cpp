#include "runtime/runtime.hpp"

#include "protocol/registry.hpp"

namespace edgedsm {
namespace {

/// The sharing profile would take a carried page's changes for its receiver's own.
Settings fit_for(const multiedge::Job& job, Settings settings) {
  if (job.wants(multiedge::Feed::sharing)) settings.carry = 0;
  return settings;
}

}  // namespace

Runtime::Runtime(multiedge::Job& own_job, const multiedge::Config& config, Settings own_settings,
                 const ProgramImage& image)
    : job(own_job),
      settings(fit_for(job, std::move(own_settings))),
      memory(settings, image, Allocator::address_bytes(settings.heap), job.self() == NodeId{0}),
      probes(job, memory, image, mutex),
      endpoint(job, config),
      protocol(make_protocol(
          {{endpoint, probes.watch(memory), directory, diffs, counters, protocol_options, mutex},
           messenger,
           settings},
          protocol_options)),
      workers(messenger, static_cast<int>(config.threads),
              {.before_remote_start = [this] { share_memory(); },
               .need_threads = [this] { supervisor.need_threads(); }}) {
  messenger.use(*protocol);
  endpoint.add_region(AddressSpace::region, memory.runtime_view(),
                      [this](std::uint64_t offset, std::uint64_t bytes) {
                        protocol->before_read(memory.pages_at(offset, bytes));
                      });
  if (job.self() != NodeId{0}) memory.protect();
}

void Runtime::share_memory() {
  const std::scoped_lock lock(mutex);
  if (memory.is_protected()) return;
  memory.protect();
  directory.take_seeds();
}

}  // namespace edgedsm
