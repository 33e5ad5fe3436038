// Puts `.in` files through the PARMACS macros, and leaves the user's folders as they are.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace edgedsm::command {

/// The results lie in a temporary mirror of the file system: /a/b.c.in becomes MIRROR/a/b.c.
class Expander {
 public:
  Expander(std::string macros, std::vector<std::string> include_folders);
  ~Expander();
  Expander(const Expander&) = delete;
  Expander& operator=(const Expander&) = delete;

  /// Expands `source` if it ends in `.in`, and each `.h.in` that it includes, at any depth.
  /// Returns the file that the compiler should read.
  std::string prepare(const std::string& source);
  bool expanded_any() const { return !originals_.empty(); }
  /// Options, to go ahead of the user's own, with which the compiler finds the headers.
  std::vector<std::string> search_options() const;
  /// A name for a file that goes away with the mirror.
  std::string scratch_file();
  /// Makes a file of dependencies name the `.in` files, since the mirror will be gone.
  std::string restore_names(std::string rules) const;

 private:
  std::string mirror_of(const std::string& path);
  std::string expand(const std::string& source);
  std::string run_m4(const std::string& source);
  void follow_includes(const std::string& file, std::string_view text);
  bool follow_include(const std::string& header, bool may_replace);

  std::string macros_;
  std::vector<std::string> include_folders_;
  std::string root_;
  std::set<std::string> visited_;
  /// Each file in the mirror, and what it was made from.
  std::map<std::string, std::string> originals_;
};

/// Throws, naming the file.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);

}  // namespace edgedsm::command
