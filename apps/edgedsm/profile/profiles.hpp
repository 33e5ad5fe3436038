// `--trace`, `--sharing` and `--pcap`: what the nodes post while they run, and the files made of
// it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "multiedge/feed.hpp"
#include "output_file.hpp"
#include "profile/capture.hpp"
#include "profile/plan.hpp"
#include "profile/sharing.hpp"
#include "profile/trace.hpp"

namespace edgedsm::command {

class Profiles {
 public:
  /// Tells the nodes, through the environment, what to post. Throws `std::invalid_argument` for a
  /// file that cannot be written or that is named twice. `stats` is the statistics' file.
  Profiles(const ProfilePlan& plan, std::size_t nodes, bool native, const std::string& stats,
           bool wants_names);

  /// Throws if the post cannot be read.
  void take(std::size_t node, multiedge::Feed feed, std::string_view bytes);

  /// Empty without `--sharing`.
  std::optional<SharingReport> sharing() const;
  /// Needs `wants_names`.
  AddressNames names() const { return names_.value().name_addresses(); }
  /// Writes each file that can be written, and then throws if one could not.
  void write_files();

 private:
  std::optional<OutputFile> trace_file_;
  std::optional<OutputFile> pcap_file_;
  std::optional<Trace> trace_;
  std::optional<Capture> capture_;
  std::optional<SharingProfile> sharing_;
  /// It gets only the records that name memory.
  std::optional<SharingProfile> names_;
};

}  // namespace edgedsm::command
