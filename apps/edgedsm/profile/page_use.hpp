// How the nodes used one page, and what that makes it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "profile/address_names.hpp"
#include "profile/sharing_report.hpp"

namespace edgedsm::command {

struct PageUse {
  struct Writer {
    std::size_t node;
    /// A bit for each byte that the node changed; at least one is set.
    std::string changes;

    bool changed(std::size_t byte) const { return (changes[byte / 8] >> byte % 8 & 1) != 0; }
  };

  /// Visits of one node that began by reading one byte.
  struct FirstRead {
    std::size_t node;
    std::size_t byte;
    std::uint64_t visits;
  };
  /// For each byte of the page, whether it counts.
  using Part = std::vector<bool>;

  std::uint64_t address = 0;
  std::uint64_t bytes = 0;
  std::size_t nodes = 0;
  std::uint64_t writing_visits = 0;
  std::uint64_t reading_visits = 0;
  std::vector<Writer> writers;
  std::vector<FirstRead> first_reads;

  PageClass classify() const;
  /// The class of an object that has only a part of a falsely shared page.
  PageClass classify(const Part& part) const;
  /// Those of the part's bytes that several nodes changed, or that one changed and another read.
  SharingReport::TrulySharedPage shared_bytes(const Part& part, const AddressNames& names) const;
  /// The bytes that each node alone changed, in node order. A range runs on over bytes that nobody
  /// changed, but not out of its block.
  std::vector<SharingReport::Writer> ranges(const AddressNames& names) const;

 private:
  bool is_contended(std::size_t byte) const;
  /// Whether another node changed the byte that it read.
  bool communicates(const FirstRead& read) const;
  PageClass kind_of_true_sharing() const;
};

}  // namespace edgedsm::command
