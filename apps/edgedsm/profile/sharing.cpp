#include "profile/sharing.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/post_reader.hpp"

namespace edgedsm::command {
namespace {

using Kind = SharingRecord::Kind;

constexpr std::size_t max_locks = 100;
constexpr std::size_t pages_in_detail = 3;
/// The locks behind atomics have this bit, and no address.
constexpr std::uint64_t atomic_lock = std::uint64_t{1} << 63;

template <class Item>
void keep_costliest(std::vector<Item>& items, std::size_t count) {
  std::ranges::sort(items, std::greater(), [](const Item& item) { return item.cost.ns; });
  if (items.size() > count) items.resize(count);
}

PageUse::Part part_of(const SharingReport::Object& object, const PageUse& page,
                      const AddressNames& names) {
  PageUse::Part part(page.bytes);
  for (std::size_t byte = 0; byte < page.bytes; ++byte) {
    const NamedBlock& block = names.at(page.address + byte);
    part[byte] = block.is_static == object.is_static && block.name == object.name;
  }
  return part;
}

}  // namespace

void SharingProfile::take(std::size_t node, std::string_view post) {
  while (!post.empty()) {
    const auto record = take_record<SharingRecord>(post);
    take(node, record, take_bytes(post, record.tail_bytes));
  }
}

bool SharingProfile::has_room() {
  const bool room = records_ < max_records;
  room ? ++records_ : ++lost_records_;
  return room;
}

void SharingProfile::take(std::size_t number, const SharingRecord& record, std::string_view tail) {
  Node& node = nodes_[number];
  switch (record.kind) {
    case Kind::allocation:
    case Kind::symbol:
      if (!has_room()) return;
      allocations_.push_back(
          {record.value,
           {record.address, record.size, std::string(tail), record.kind == Kind::symbol}});
      return;
    case Kind::fault:
    case Kind::lock:
    case Kind::barrier: {
      Costs& costs = record.kind == Kind::fault  ? node.faults
                     : record.kind == Kind::lock ? node.locks
                                                 : node.barriers;
      if (costs.contains(record.address) || has_room()) costs[record.address] += {record.value, 1};
      return;
    }
    case Kind::use:
      if (!tail.empty() && !uses_.contains(record.address) && has_room())
        uses_.emplace(record.address, tail);
      return;
    case Kind::first_read:
      if (node.first_reads.contains(record.address) || has_room())
        ++node.first_reads[record.address];
      return;
    case Kind::page: {
      if (!tail.empty() && tail.size() != record.size / 8) break;
      if (!has_room()) return;
      PageUse& page =
          pages_.try_emplace(record.address, PageUse{record.address, record.size}).first->second;
      if (page.bytes != record.size) break;
      ++page.nodes;
      page.writing_visits += record.value;
      page.reading_visits += record.reads;
      for (auto read = node.first_reads.lower_bound(page.address);
           read != node.first_reads.end() && read->first - page.address < page.bytes; ++read) {
        page.first_reads.push_back({number, read->first - page.address, read->second});
      }
      if (tail.find_first_not_of('\0') != std::string_view::npos) {
        page.writers.push_back({number, std::string(tail)});
      }
      return;
    }
    case Kind::reset:
      records_ -=
          node.faults.size() + node.locks.size() + node.barriers.size() + node.first_reads.size();
      node = {};
      return;
    case Kind::complete:
      node.complete = true;
      if (number == 0) timed_part_ended_ns_ = record.value;
      return;
  }
  throw std::runtime_error("a node's sharing profile cannot be read");
}

// Memory that was used again has the name that it had when the timed part ended.
AddressNames SharingProfile::name_addresses() const {
  std::vector<const Allocation*> in_order;
  for (const Allocation& allocation : allocations_) {
    if (allocation.time_ns <= timed_part_ended_ns_) in_order.push_back(&allocation);
  }
  std::ranges::sort(in_order, {}, &Allocation::time_ns);
  AddressNames names;
  for (const Allocation* allocation : in_order) names.add(allocation->block);
  for (const auto& [address, line] : uses_) names.add_use(address, line);
  return names;
}

std::vector<SharingReport::Object> SharingProfile::rank_objects(const AddressNames& names) const {
  std::map<std::pair<std::string, bool>, SharingReport::Object> objects;
  const auto object_of = [&](const NamedBlock& block) {
    return &objects
                .try_emplace({block.name, block.is_static},
                             SharingReport::Object{block.name, block.is_static})
                .first->second;
  };
  // By page: each object's share of the cost.
  std::map<std::uint64_t, std::map<SharingReport::Object*, Cost>> shares;
  for (const Node& node : nodes_) {
    for (const auto& [address, cost] : node.faults) {
      SharingReport::Object* object = object_of(names.at(address));
      object->cost += cost;
      const auto after = pages_.upper_bound(address);
      if (after == pages_.begin()) continue;
      const PageUse& page = std::prev(after)->second;
      if (address - page.address < page.bytes) shares[page.address][object] += cost;
    }
  }
  for (const auto& [address, page] : pages_) {
    const PageClass kind = page.classify();
    std::map<SharingReport::Object*, Cost> tenants = std::move(shares[address]);
    shares.erase(address);
    names.for_each(address, page.bytes,
                   [&](const NamedBlock& block) { tenants.try_emplace(object_of(block)); });
    for (const auto& [object, cost] : tenants) {
      const bool detailed = page.writers.size() > 1 && cost.count != 0;
      // A variable that all nodes write is truly shared, whatever its neighbours are.
      const PageClass own_kind = detailed && kind == PageClass::falsely_shared && tenants.size() > 1
                                     ? page.classify(part_of(*object, page, names))
                                     : kind;
      ++object->pages[static_cast<std::size_t>(own_kind)];
      if (!detailed) continue;
      if (own_kind == PageClass::falsely_shared) object->false_sharing.push_back({address, cost});
      object->true_sharing.push_back({address, cost});
      keep_costliest(object->false_sharing, pages_in_detail);
      keep_costliest(object->true_sharing, pages_in_detail);
    }
  }
  std::vector<SharingReport::Object> ranked;
  for (auto& [key, object] : objects) {
    // A static that took no fault only happens to lie on a page that was used.
    if (object.is_static && object.cost.count == 0) continue;
    for (SharingReport::FalselySharedPage& page : object.false_sharing) {
      page.writers = pages_.at(page.address).ranges(names);
    }
    for (SharingReport::TrulySharedPage& page : object.true_sharing) {
      const PageUse& use = pages_.at(page.address);
      const Cost cost = page.cost;
      page = use.shared_bytes(part_of(object, use, names), names);
      page.cost = cost;
    }
    std::erase_if(object.true_sharing, [](const auto& page) { return page.ranges.empty(); });
    ranked.push_back(std::move(object));
  }
  keep_costliest(ranked, ranked.size());
  return ranked;
}

std::vector<SharingReport::Lock> SharingProfile::rank_waits(Costs Node::* waits,
                                                            const AddressNames& names) const {
  std::map<std::uint64_t, Cost> costs;
  for (const Node& node : nodes_) {
    for (const auto& [address, cost] : node.*waits) costs[address] += cost;
  }
  std::vector<SharingReport::Lock> ranked;
  ranked.reserve(costs.size());
  for (const auto& [address, cost] : costs) {
    const NamedBlock& block = names.at(address);
    const std::string name = (address & atomic_lock) != 0 ? "(an atomic)"
                             : block.bytes != 0           ? block.name
                                                          : names.name_by_use(address);
    ranked.push_back({address, name, block.bytes != 0 ? address - block.address : 0, cost,
                      names.use_of(address)});
  }
  keep_costliest(ranked, max_locks);
  return ranked;
}

SharingReport SharingProfile::report() const {
  const AddressNames names = name_addresses();
  SharingReport report{rank_objects(names), rank_waits(&Node::locks, names),
                       rank_waits(&Node::barriers, names)};
  const auto silent = std::ranges::count(nodes_, false, &Node::complete);
  if (silent != 0) {
    report.warnings.push_back(
        fmt::format("{} of {} nodes sent no whole profile, so the classes may be wrong", silent,
                    nodes_.size()));
  }
  if (lost_records_ != 0) {
    report.warnings.push_back(
        fmt::format("{} records are left out, so times and classes may be wrong: the limit is {}",
                    lost_records_, max_records));
  }
  return report;
}

}  // namespace edgedsm::command
