// Gathers the nodes' records for `--sharing`, and ranks what they show.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "profile/page_use.hpp"
#include "records.hpp"

namespace edgedsm::command {

class SharingProfile {
 public:
  /// Of allocations, addresses that faulted, locks and pages together.
  static constexpr std::size_t max_records = std::size_t{4} << 20;

  explicit SharingProfile(std::size_t nodes) : nodes_(nodes) {}

  void take(std::size_t node, std::string_view post);
  SharingReport report() const;
  AddressNames name_addresses() const;

 private:
  using Costs = std::unordered_map<std::uint64_t, Cost>;
  struct Node {
    Costs faults;
    Costs locks;
    Costs barriers;
    /// By address: the visits that began with a read of it.
    std::map<std::uint64_t, std::uint64_t> first_reads;
    bool complete = false;
  };
  struct Allocation {
    std::int64_t time_ns;
    NamedBlock block;
  };

  void take(std::size_t number, const SharingRecord& record, std::string_view tail);
  bool has_room();
  std::vector<SharingReport::Object> rank_objects(const AddressNames& names) const;
  std::vector<SharingReport::Lock> rank_waits(Costs Node::* waits, const AddressNames& names) const;

  std::vector<Node> nodes_;
  std::vector<Allocation> allocations_;
  std::map<std::uint64_t, std::string> uses_;
  std::map<std::uint64_t, PageUse> pages_;
  std::int64_t timed_part_ended_ns_ = INT64_MAX;
  std::size_t records_ = 0;
  std::uint64_t lost_records_ = 0;
};

}  // namespace edgedsm::command
