#include "cc/expander.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>

#include "cc/tool.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view suffix = ".in";
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_file(const std::string& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

/// With the folder's links resolved, so that `..` means in the mirror what it means outside.
fs::path full_path(const fs::path& file) {
  return fs::weakly_canonical(fs::absolute(file).parent_path()) / file.filename();
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

std::string c_string(const std::string& text) {
  return '"' + replace_all(replace_all(text, "\\", "\\\\"), "\"", "\\\"") + '"';
}

std::string make_word(const std::string& path) {
  return replace_all(replace_all(replace_all(path, " ", "\\ "), "#", "\\#"), "$", "$$");
}

struct Include {
  std::string name;
  /// Written with quotes or through m4, and so looked for beside the including file first.
  bool local;
};

/// The names in `#include "a"`, `#include <a>` and m4's `include(a)`. It may find too many, in a
/// comment for one, which does no harm.
std::vector<Include> includes_in(std::string_view text) {
  constexpr std::string_view keyword = "include";
  std::vector<Include> found;
  for (std::size_t at = 0; (at = text.find(keyword, at)) != std::string_view::npos;) {
    at = text.find_first_not_of(" \t", at + keyword.size());
    if (at == std::string_view::npos || std::strchr("\"<(", text[at]) == nullptr) continue;
    const std::size_t begin = std::min(text.find_first_not_of(" `", at + 1), text.size());
    const std::size_t end = text.find_first_of("\">)'\n", begin);
    if (end == std::string_view::npos || end == begin) continue;
    found.push_back({std::string(text.substr(begin, end - begin)), text[at] != '<'});
  }
  return found;
}

/// Of the kinds that autoconf and CMake fill in.
bool has_placeholders(std::string_view text) {
  return std::ranges::any_of(std::array{"undef ", "cmakedefine", "@"},
                             [&](const char* mark) { return text.find(mark) != text.npos; });
}

/// The macro file quotes each name that it defines.
bool names_a_macro(std::string_view text, std::string_view macro_file) {
  constexpr std::string_view capitals = "ABCDEFGHIJKLMNOPQRSTUVWXYZ_";
  for (std::size_t at = 0; (at = text.find_first_of(capitals, at)) != text.npos;) {
    const std::size_t end = text.find_first_not_of(capitals, at);
    if (macro_file.find(fmt::format("`{}'", text.substr(at, end - at))) != text.npos) return true;
    at = end;
  }
  return false;
}

}  // namespace

std::string read_file(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) {
    throw std::system_error(file ? EISDIR : errno, std::generic_category(),
                            fmt::format("cannot read '{}'", path));
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

void write_file(const std::string& path, std::string_view text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) {
    throw std::system_error(errno, std::generic_category(), fmt::format("cannot write '{}'", path));
  }
}

Expander::Expander(std::string macros, std::vector<std::string> include_folders)
    : macros_(std::move(macros)), include_folders_(std::move(include_folders)) {}

Expander::~Expander() {
  std::error_code ignored;
  if (!root_.empty()) fs::remove_all(root_, ignored);
}

std::string Expander::scratch_file() {
  if (root_.empty()) {
    std::string name = fs::absolute(fs::temp_directory_path() / "edgedsm-cc-XXXXXX");
    if (::mkdtemp(name.data()) == nullptr) checked(-1, "cannot make a temporary folder");
    root_ = fs::canonical(name);
  }
  return root_ + "/output";
}

std::string Expander::mirror_of(const std::string& path) {
  scratch_file();
  return root_ + "/mirror" + full_path(path).string();
}

std::string Expander::prepare(const std::string& source) {
  if (source.ends_with(suffix)) return expand(source);
  if (is_file(source) && ::access(source.c_str(), R_OK) == 0 &&
      visited_.insert(full_path(source)).second) {
    follow_includes(source, read_file(source));
  }
  return source;
}

std::string Expander::expand(const std::string& source) {
  const std::string text = read_file(source);
  const std::string result = mirror_of(source.substr(0, source.size() - suffix.size()));
  if (!originals_.emplace(result, source).second) return result;
  fs::create_directories(fs::path(result).parent_path());
  follow_includes(source, text);

  const fs::path full = full_path(source);
  std::string expanded = replace_all(run_m4(source), byte_order_mark, "");
  expanded = replace_all(std::move(expanded), '"' + full.string() + '"', c_string(source));
  // The result has left its folder, where the compiler would have found these first.
  for (const Include& include : includes_in(text)) {
    const fs::path beside = full.parent_path() / include.name;
    if (!include.local || !is_file(beside) || originals_.contains(mirror_of(beside))) continue;
    if (beside.string().find('"') != std::string::npos) continue;
    expanded = replace_all(std::move(expanded), fmt::format("include \"{}\"", include.name),
                           fmt::format("include \"{}\"", beside.string()));
  }
  write_file(result, expanded);
  return result;
}

std::string Expander::run_m4(const std::string& source) {
  // m4 looks in its working folder first, where it must find no header from an earlier build.
  Tool m4{.words = {"m4", "--fatal-warnings", "--synclines"},
          .advice = "install GNU m4, which `.in` files need",
          .folder = fs::path(mirror_of(source)).parent_path(),
          .output = scratch_file()};
  fs::create_directories(m4.folder);
  m4.words.push_back("-I" + full_path(source).parent_path().string());
  for (const std::string& folder : include_folders_) {
    m4.words.push_back("-I" + mirror_of(folder + "/"));
    m4.words.push_back("-I" + fs::absolute(folder).string());
  }
  m4.words.push_back(macros_);
  m4.words.push_back(full_path(source));
  if (const int status = m4.run(); status != 0) {
    const bool quotes = read_file(source).find('`') != std::string::npos;
    throw Error(status,
                fmt::format("m4 could not expand '{}'{}", source,
                            quotes ? "; to m4, ` opens a quotation even in a comment" : ""));
  }
  return read_file(m4.output);
}

void Expander::follow_includes(const std::string& file, std::string_view text) {
  const bool may_replace = file.ends_with(suffix);
  for (const Include& include : includes_in(text)) {
    const fs::path beside = fs::path(file).parent_path() / include.name;
    if (include.local && follow_include(beside, may_replace)) continue;
    for (const std::string& folder : include_folders_) {
      if (follow_include(fs::path(folder) / include.name, may_replace)) break;
    }
  }
}

/// False if there is no such header. Where both `a.h` and `a.h.in` exist, `a.h` is probably left
/// from another build, unless a configure script has made it.
bool Expander::follow_include(const std::string& header, bool may_replace) {
  const std::string source = header + std::string(suffix);
  const auto is_configured = [&] {
    const std::string text = read_file(source);
    return has_placeholders(text) && !names_a_macro(text, read_file(macros_));
  };
  if (is_file(source) && (!is_file(header) || (may_replace && !is_configured()))) {
    expand(source);
    return true;
  }
  if (!is_file(header)) return false;
  prepare(header);
  return true;
}

std::vector<std::string> Expander::search_options() const {
  const std::string mirror = root_ + "/mirror";
  std::set<std::string> folders;
  for (const auto& [result, source] : originals_) folders.insert(fs::path(result).parent_path());
  for (const std::string& file : visited_) {
    folders.insert(mirror + fs::path(file).parent_path().string());
  }
  std::vector<std::string> options;
  for (const std::string& folder : folders) {
    if (fs::is_directory(folder)) options.insert(options.end(), {"-iquote", folder});
  }
  for (const std::string& folder : include_folders_) {
    const std::string mirrored = mirror + fs::weakly_canonical(fs::absolute(folder)).string();
    if (fs::is_directory(mirrored)) options.insert(options.end(), {"-I", mirrored});
  }
  // For a header whose name comes from a C macro.
  for (const auto& [result, source] : originals_) {
    options.insert(options.end(), {"-idirafter", full_path(source).parent_path()});
  }
  return options;
}

std::string Expander::restore_names(std::string rules) const {
  // Backwards, so that a.hpp is replaced before a.h could match its start.
  for (auto entry = originals_.rbegin(); entry != originals_.rend(); ++entry) {
    rules = replace_all(std::move(rules), make_word(entry->first), make_word(entry->second));
  }
  // What is left was reached through `..`, and is spelt differently.
  const std::string mirror = make_word(root_ + "/mirror");
  for (std::size_t at = 0; (at = rules.find(mirror, at)) != std::string::npos;) {
    rules.erase(at, mirror.size());
    while (at < rules.size() && std::strchr(" :\n", rules[at]) == nullptr) {
      at += rules[at] == '\\' ? 2 : 1;
    }
    rules.insert(std::min(at, rules.size()), suffix);
  }
  return rules;
}

}  // namespace edgedsm::command
