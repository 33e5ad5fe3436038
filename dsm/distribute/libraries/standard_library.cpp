// What a C++ program sets in libstdc++, whose variables are private to each node because the
// runtime uses that library too. Each setter is repeated on every node.
#include <exception>
#include <locale>
#include <memory_resource>
#include <new>

#include "core/core.hpp"
#include "linux/next_symbol.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {
namespace {

/// Calls the library's own function on every node, and gives what it returned on this one.
template <SymbolName name, class Value>
Value set_everywhere(Value value) {
  const auto set = [=] {
    return reinterpret_cast<Value (*)(Value)>(NextSymbol<name>::get())(value);
  };
  if (!in_program() || this_node.nodes == 1) return set();
  Value earlier{};
  on_every_node([&] {
    const Value here = set();
    if (this_node.number == 0) earlier = here;
  });
  return earlier;
}

/// The layouts of libstdc++'s classes, which its ABI fixes.
struct Facet {
  const void* functions;
  int references;
};
struct Facets {
  int references;
  Facet** facets;
  std::size_t count;
  Facet** caches;
};

/// The classic locale and its facets lie among the library's variables, so each node counts their
/// references by itself. One that is taken on one node may be dropped on another.
const AtStart keeps_classic_locale([](Runtime&) {
  constexpr int countless = 1 << 30;
  Facets& classic = **reinterpret_cast<Facets* const*>(&std::locale::classic());
  classic.references += countless;
  for (Facet** const list : {classic.facets, classic.caches}) {
    for (Facet* const facet : std::span(list, classic.count)) {
      if (facet != nullptr && facet->references < countless) facet->references += countless;
    }
  }
});

std::locale set_global_here(const std::locale& locale) {
  using Function = std::locale (*)(const std::locale&);
  return reinterpret_cast<Function>(NextSymbol<"_ZNSt6locale6globalERKS_">::get())(locale);
}

constinit bool has_global_locale = false;

// The runtime's own streams would copy it after the job's end, when shared memory is gone.
[[gnu::destructor(102)]] void drop_global_locale() {
  if (has_global_locale && in_program()) std::locale::global(std::locale::classic());
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

// NOLINTBEGIN(bugprone-std-namespace-modification): these stand in for libstdc++'s own
std::terminate_handler std::set_terminate(terminate_handler handler) noexcept {
  return set_everywhere<"_ZSt13set_terminatePFvvE">(handler);
}

std::new_handler std::set_new_handler(new_handler handler) noexcept {
  return set_everywhere<"_ZSt15set_new_handlerPFvvE">(handler);
}
// NOLINTEND(bugprone-std-namespace-modification)

std::pmr::memory_resource* std::pmr::set_default_resource(memory_resource* resource) noexcept {
  return set_everywhere<"_ZNSt3pmr20set_default_resourceEPNS_15memory_resourceE">(resource);
}

std::locale std::locale::global(const locale& chosen) {
  if (!in_program() || this_node.nodes == 1) return set_global_here(chosen);
  locale earlier;
  on_every_node([&] {
    has_global_locale = true;
    set_global_here(chosen);
  });
  return earlier;
}

/// A facet's class gets its number at its first use, from a counter that each node has for itself.
std::size_t std::locale::id::_M_id() const noexcept {
  const auto number = [this] {
    using Function = std::size_t (*)(const id*);
    return reinterpret_cast<Function>(NextSymbol<"_ZNKSt6locale2id5_M_idEv">::get())(this);
  };
  if (_M_index != 0) return _M_index - 1;
  if (!in_program() || !is_shared(this)) return number();
  on_node_zero(number);
  return _M_index - 1;
}

/// A locale gets a facet's cache at its first use, and other threads look for it with no lock.
extern "C" void install_cache(void* facets, const void* cache, std::size_t number) __asm__(
    "_ZNSt6locale5_Impl16_M_install_cacheEPKNS_5facetEm");
void install_cache(void* facets, const void* cache, std::size_t number) {
  const auto* const locale = static_cast<const Facets*>(facets);
  if (this_node.nodes > 1 && is_shared(static_cast<const void*>(locale->caches))) {
    // It may fill a second place too, for the facet's twin in the older ABI.
    for (const std::size_t at : {std::size_t{0}, locale->count - 1}) {
      const auto* const place = static_cast<const void*>(&locale->caches[at]);
      in_runtime(
          [place](Runtime& runtime) { runtime.rights.guard(*runtime.memory.page_of(place)); });
    }
  }
  reinterpret_cast<decltype(&install_cache)>(
      NextSymbol<"_ZNSt6locale5_Impl16_M_install_cacheEPKNS_5facetEm">::get())(facets, cache,
                                                                               number);
}
