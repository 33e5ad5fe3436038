#include "mappings/protections.hpp"

#include <sys/mman.h>

#include <algorithm>

#include "core/core.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

constexpr auto by_program = ProgramView::Limiter::program;

struct Protect {
  static constexpr Kind kind = Kind::protect;
  Caller caller;
  PageRun run;
  Access access;
};

void protect_here(PageRun run, Access access) {
  Runtime& runtime = *this_node.runtime;
  runtime.memory.set_ceiling(run, by_program, access);
}

const AtStart protections_start([](Runtime& runtime) {
  runtime.messenger.on<Protect>([&runtime](NodeId, const Protect& order, ConstBytes) {
    protect_here(order.run, order.access);
    runtime.messenger.reply(order.caller);
  });
});

PageRun pages_touched_by(Bytes range) {
  return this_node.runtime->memory.pages_of(range.data(), range.size()).value_or(PageRun{});
}

PageRun pages_within(Bytes range) {
  const AddressSpace& memory = this_node.runtime->memory;
  const PageRun touched = pages_touched_by(range);
  if (touched.count == 0) return touched;
  const auto begin = reinterpret_cast<std::uintptr_t>(range.data());
  const Page last = touched.end() + -1;
  const Page first = touched.first + (memory.address_of(touched.first) != begin ? 1 : 0);
  const Page end =
      memory.address_of(last) + memory.page_bytes() != begin + range.size() ? last : touched.end();
  return run_between(first, std::max(first, end));
}

}  // namespace

Access access_of(int protection) {
  if ((protection & PROT_WRITE) != 0) return Access::write;
  return protection != PROT_NONE ? Access::read : Access::none;
}

Access protection_at(const void* address) {
  const AddressSpace& memory = this_node.runtime->memory;
  const std::optional<Page> page = memory.page_of(address);
  return page ? memory.ceiling(*page, by_program) : Access::write;
}

bool is_whole_pages(Bytes range) {
  return pages_within(range).count == pages_touched_by(range).count;
}

void protect(Bytes range, Access access) {
  in_runtime([range, access](Runtime& runtime) {
    const PageRun run = access == Access::write ? pages_touched_by(range) : pages_within(range);
    for (const Page page : run) {
      if (runtime.memory.ceiling(page, by_program) == access) continue;
      runtime.messenger.ask_nodes(0, runtime.messenger.nodes(), Protect{{}, run, access});
      return;
    }
  });
}

Unprotected::Unprotected(Bytes range) {
  for (const Page page : pages_touched_by(range)) {
    const Access access = this_node.runtime->memory.ceiling(page, by_program);
    if (access == Access::write) continue;
    const bool extends =
        !lifted_.empty() && lifted_.back().first.end() == page && lifted_.back().second == access;
    extends ? void(++lifted_.back().first.count) : lifted_.push_back({{page, 1}, access});
  }
  for (const auto& [run, access] : lifted_) protect_here(run, Access::write);
}

Unprotected::~Unprotected() {
  for (const auto& [run, access] : lifted_) protect_here(run, access);
}

}  // namespace edgedsm::distribute
