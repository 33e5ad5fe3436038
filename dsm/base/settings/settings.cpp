#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <stdexcept>

#include "dsm_settings.hpp"

namespace edgedsm {
namespace {

using multiedge::comma_separated;
using multiedge::Setting;

constexpr std::array<std::string_view, 4> all_stages{"dw", "rf", "dd", "nil"};

void check_stages(std::string_view list) {
  if (list == "auto" || list == "none") return;
  for (const std::string_view item : comma_separated(list)) {
    if (std::ranges::find(all_stages, item) == all_stages.end()) {
      throw std::invalid_argument("expected auto, none, or a list out of dw,rf,dd,nil");
    }
  }
}

void check_protocol(const Settings& settings) {
  const std::string& name = settings.protocol;
  if (name == "genima" || name == "hlrc" || name == "sc") return;
  if (!settings.protocol_is_library()) {
    throw std::invalid_argument("expected one of genima, hlrc, sc, or a path that ends in .so");
  }
  if (access(name.c_str(), R_OK) != 0) throw std::invalid_argument(std::strerror(errno));
}

void check_policy_file(std::string_view path) {
  if (path.empty()) return;
  if (!path.ends_with(".so")) throw std::invalid_argument("expected a path that ends in .so");
  if (access(std::string(path).c_str(), R_OK) != 0)
    throw std::invalid_argument(std::strerror(errno));
}

Setting power_of_two(std::string name, std::int64_t& field, std::int64_t least, std::int64_t most,
                     std::string help) {
  return Setting::integer(std::move(name), field, least, most, std::move(help))
      .also([&field](std::string_view) {
        if (!std::has_single_bit(static_cast<std::uint64_t>(field))) {
          throw std::invalid_argument("expected a power of two");
        }
      });
}

Setting lever_setting(std::string name, std::string& field, std::string help) {
  return Setting::choice(std::move(name), field, {"auto", "on", "off"}, std::move(help));
}

Setting memory_setting(std::int64_t& memory) {
  constexpr std::int64_t least = 16 << 20;
  return Setting::integer("memory", memory, 0, std::int64_t{4} << 40,
                          "the bytes of memory that each node keeps within, by evicting pages; 0 "
                          "for what its host and its control group have")
      .also([&memory](std::string_view) {
        if (memory != 0 && memory < least)
          throw std::invalid_argument("a node needs at least 16M for the runtime's own work");
      });
}

}  // namespace

bool Settings::stage(std::string_view name, std::size_t nodes) const {
  if (name == "dd" && diffs_need_handler_) return false;
  if (stages != "auto") return std::ranges::count(comma_separated(stages), name) != 0;
  if ((name == "dd" || name == "rf") && loans == "on") return false;
  if (name == "dd" && lever(update)) return false;
  if (name == "rf" && (lever(update) || lever(background_fetch))) return false;
  return protocol != "hlrc" && (name != "dw" || nodes <= static_cast<std::size_t>(eager_limit));
}

bool Settings::lends_pages() const { return lever(loans) && !stage("rf", 1) && !stage("dd", 1); }

std::vector<std::string> Settings::stages_on(std::size_t nodes) const {
  std::vector<std::string> names;
  for (const std::string_view name : all_stages) {
    if (stage(name, nodes)) names.emplace_back(name);
  }
  return names;
}

std::vector<std::string> Settings::additions() const {
  const std::pair<const char*, bool> all[] = {
      {"migrate", migrate},
      {"read-ahead", read_ahead != 0},
      {"history", history},
      {"lock-ahead", lock_ahead != 0},
      {"keep-open", keep_open != 0},
      {"carry", carry != 0},
      {"update", lever(update)},
      {"background-fetch", lever(background_fetch)},
      {"loans", lends_pages()},
      {"cheap-pages", lever(cheap_pages)},
      {"lock-tenure", lever(lock_tenure)},
      {"fewer-releases", lever(fewer_releases)},
      {"home-atomics", lever(home_atomics)},
      {"short-stamps", lever(short_stamps)},
      {"policy", !policy.empty()},
  };
  std::vector<std::string> names;
  for (const auto& [name, is_on] : all) {
    if (is_on) names.emplace_back(name);
  }
  return names;
}

void Settings::fit_for_sharing_profile() {
  carry = 0;
  history = false;
  update = home_atomics = loans = "off";
  diffs_need_handler_ = true;
}

Setting Settings::addition(Setting setting) {
  auto note_given = [this, name = setting.name()](std::string_view) { given_.insert(name); };
  return std::move(setting).also(std::move(note_given));
}

/// Gives each addition that the user has not set the default of the chosen protocol. The order in
/// which the settings are given therefore does not matter.
void Settings::follow_protocol() {
  const auto follow = [this]<class Value>(const char* name, Value Settings::* field) {
    if (!given_.contains(name)) this->*field = is_published() ? Value{} : Settings{}.*field;
  };
  follow("migrate", &Settings::migrate);
  follow("read-ahead", &Settings::read_ahead);
  follow("history", &Settings::history);
  follow("lock-ahead", &Settings::lock_ahead);
  follow("keep-open", &Settings::keep_open);
  follow("carry", &Settings::carry);
}

void Settings::check_levers() const {
  if (lever(update) && stage("dd", 1)) {
    throw std::invalid_argument(
        "--update on needs a handler to apply diffs at the home: take dd out of --stages");
  }
  if (loans == "on" && !lends_pages()) {
    throw std::invalid_argument(
        "--loans on needs handlers for misses and for diffs: take rf and dd out of --stages");
  }
  if (lever(background_fetch) && stage("rf", 1)) {
    throw std::invalid_argument(
        "--background-fetch on needs a handler to answer misses: take rf out of --stages");
  }
}

void Settings::check_memory_nodes(std::size_t nodes) const {
  if (std::cmp_less(memory_nodes, nodes)) return;
  throw std::invalid_argument("--memory-nodes " + std::to_string(memory_nodes) +
                              " leaves no node to run the program: it must be less than -n");
}

void Settings::check_policy() const {
  if (policy.empty() || is_lazy_release()) return;
  throw std::invalid_argument("--policy advises genima or hlrc, and --protocol " + protocol +
                              " takes no advice");
}

std::vector<std::pair<std::string, std::string>> Settings::given_protocol_options() const {
  std::vector<std::pair<std::string, std::string>> given;
  if (protocol_options.empty()) return given;
  for (const std::string_view item : comma_separated(protocol_options)) {
    const std::size_t equals = item.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      throw std::invalid_argument("expected NAME=VALUE, or several with commas between");
    }
    const std::string name(item.substr(0, equals));
    if (std::ranges::any_of(given, [&](const auto& earlier) { return earlier.first == name; })) {
      throw std::invalid_argument(name + " is given more than once");
    }
    given.emplace_back(name, item.substr(equals + 1));
  }
  return given;
}

std::vector<Setting> Settings::settings() {
  constexpr std::int64_t kibi = 1024;
  constexpr std::int64_t tebi = kibi * kibi * kibi * kibi;
  return {
      Setting::text("protocol", protocol, "coherence protocol: genima, hlrc, sc or PATH.so")
          .also([this](std::string_view) {
            if (!protocol.ends_with(".so")) {
              for (char& letter : protocol)
                letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
            }
            check_protocol(*this);
            follow_protocol();
          }),
      Setting::text("protocol-options", protocol_options,
                    "the protocol's or the policy's own settings, as NAME=VALUE,...")
          .also([this](std::string_view) { given_protocol_options(); }),
      Setting::text("policy", policy, "a library that advises the protocol, as PATH.so",
                    check_policy_file),
      Setting::text("stages", stages,
                    "which of the published GeNIMA's stages to use, out of dw (direct writes), rf "
                    "(remote fetch), dd (direct diffs) and nil (locks in the network interface); "
                    "auto follows --protocol",
                    check_stages)
          .also([this](std::string_view) { follow_protocol(); }),
      Setting::choice("vm", vm, {"auto", "uffd", "mprotect"},
                      "how accesses to shared pages are caught: by userfaultfd or by mprotect"),
      power_of_two("block", block, 4 * kibi, 64 * kibi,
                   "the size in bytes of the unit in which memory is fetched and kept coherent"),
      Setting::choice("homes", homes, {"first-touch", "cyclic", "node0"},
                      "which node keeps the master copy of a page that the program has not placed"),
      addition(Setting::toggle("migrate", migrate,
                               "at barriers, move a page's home to its only writer, and spread the "
                               "homes of pages that many write")),
      addition(Setting::integer("read-ahead", read_ahead, 0, max_read_ahead,
                                "the most 4 KiB pages to fetch early when faults follow a sequence "
                                "or a stride; 0 for none")),
      addition(Setting::toggle(
          "history", history,
          "remember which pages were needed after each barrier, and fetch and open them ahead")),
      addition(Setting::integer(
          "lock-ahead", lock_ahead, 0, 1024,
          "the most locks to request early when a worker takes them at a constant stride")),
      addition(Setting::integer("keep-open", keep_open, 0, 100,
                                "for how many releases a page that is often written stays writable "
                                "while it does not change")),
      addition(Setting::integer(
          "carry", carry, 0, 64,
          "the most 4 KiB pages that their home sends along when it hands over a lock")),
      lever_setting("update", update,
                    "send a page's changes to the nodes that keep using it, so that they need not "
                    "fetch it again"),
      lever_setting("background-fetch", background_fetch,
                    "let a thread go on as soon as the page that it missed arrives, and fetch the "
                    "pages that it will probably need in the background"),
      lever_setting("loans", loans,
                    "move a page to the only node that writes it, which then needs no diffs"),
      lever_setting(
          "cheap-pages", cheap_pages,
          "map fetched pages in one system call, do not send pages of zeros, and let a "
          "page's home go on writing it without protecting it or keeping a copy to compare"),
      lever_setting(
          "lock-tenure", lock_tenure,
          "keep a contended lock on its node for a short while, so that it moves less often"),
      lever_setting("fewer-releases", fewer_releases,
                    "do not publish a node's writes for a signal that nobody waits for, or a "
                    "second time for one lock"),
      lever_setting("home-atomics", home_atomics,
                    "perform an atomic operation on the node that is the home of its page"),
      lever_setting(
          "short-stamps", short_stamps,
          "send only those entries of a vector timestamp that the receiver does not know yet"),
      power_of_two(
          "notice-log", notice_log, 16, kibi * kibi,
          "how many write notices, the records of changed pages, are kept for each writing node"),
      Setting::integer(
          "eager-limit", eager_limit, 0, max_nodes,
          "up to this many nodes, --stages auto sends write notices to all nodes at each release"),
      Setting::integer("heap", heap, kibi * kibi, tebi,
                       "the largest size of the shared heap, in bytes"),
      memory_setting(memory),
      Setting::integer("memory-nodes", memory_nodes, 0, max_nodes - 1,
                       "how many of the last nodes run no worker, and only give their memory"),
  };
}

}  // namespace edgedsm
