// The DSM's run-time settings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "multiedge/setting.hpp"

namespace edgedsm {

inline constexpr std::size_t max_nodes = 128;
inline constexpr int max_workers = 1024;
inline constexpr std::int64_t max_read_ahead = 512;

struct Settings {
  std::string protocol = "genima";
  std::string protocol_options;
  std::string policy;
  std::string stages = "auto";
  std::string vm = "auto";
  std::int64_t block = 4096;
  std::string homes = "first-touch";
  // The next six are off under a published protocol, unless the user sets them.
  bool migrate = true;
  std::int64_t read_ahead = 256;
  bool history = true;
  std::int64_t lock_ahead = 128;
  std::int64_t keep_open = 2;
  std::int64_t carry = 8;
  std::string update = "auto";
  std::string background_fetch = "auto";
  std::string loans = "auto";
  std::string cheap_pages = "auto";
  std::string lock_tenure = "auto";
  std::string fewer_releases = "auto";
  std::string home_atomics = "auto";
  std::string short_stamps = "auto";
  std::int64_t notice_log = 32 * 1024;
  std::int64_t eager_limit = 4;
  std::int64_t heap = std::int64_t{256} << 30;
  std::int64_t memory = 0;
  std::int64_t memory_nodes = 0;

  /// Whether one of GeNIMA's stages (`dw`, `rf`, `dd`, `nil`) is on in a job of `nodes`.
  bool stage(std::string_view name, std::size_t nodes) const;

  /// Whether the user has asked for a protocol as its paper has it: `hlrc`, or named stages.
  bool is_published() const {
    return protocol == "hlrc" || (protocol == "genima" && stages != "auto");
  }
  bool is_lazy_release() const { return protocol == "genima" || protocol == "hlrc"; }
  /// Loans need handlers at the home, so `auto` turns them on only without the stages rf and dd.
  bool lends_pages() const;
  /// The names of the stages that are on in a job of `nodes`.
  std::vector<std::string> stages_on(std::size_t nodes) const;
  /// The names of the settings that are on, and that the published protocols do not have.
  std::vector<std::string> additions() const;
  /// The sharing profile counts a page's uses between invalidations, and tells a node's writes
  /// from its peers' by seeing each diff land. This switches off what would hide either from it.
  void fit_for_sharing_profile();

  /// Whether a lever whose setting has this value is on. `auto` means on for the default protocol
  /// with its default stages.
  bool lever(std::string_view value) const {
    return value == "on" || (value == "auto" && protocol == "genima" && stages == "auto");
  }
  /// Throws `std::invalid_argument` if a lever is on with a stage that rules it out.
  void check_levers() const;
  /// Throws `std::invalid_argument` if there is a policy, and the protocol takes none.
  void check_policy() const;
  /// Throws `std::invalid_argument` if no node of a job of `nodes` would run workers.
  void check_memory_nodes(std::size_t nodes) const;
  /// Whether `protocol` is the path of a library, and not a built-in protocol's name.
  bool protocol_is_library() const { return protocol.ends_with(".so"); }
  /// The names and values in `protocol_options`. Throws `std::invalid_argument`.
  std::vector<std::pair<std::string, std::string>> given_protocol_options() const;

  /// The definitions, bound to this object's fields.
  std::vector<multiedge::Setting> settings();

 private:
  multiedge::Setting addition(multiedge::Setting setting);
  void follow_protocol();

  /// The additions that the user has set.
  std::set<std::string> given_;
  bool diffs_need_handler_ = false;
};

}  // namespace edgedsm
