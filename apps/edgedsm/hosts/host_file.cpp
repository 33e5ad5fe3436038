#include "hosts/host_file.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <strings.h>
#include <unicode/ucnv.h>
#include <unicode/unistr.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string_view>

#include "multiedge/config.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

constexpr std::size_t max_file_bytes = std::size_t{1} << 20;
constexpr std::size_t max_slots = 65535;
constexpr std::size_t max_name_bytes = 255;

[[noreturn]] void refuse(const std::string& reason) { throw std::invalid_argument(reason); }

std::string read_bytes(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(max_file_bytes + 1, '\0');
  std::size_t size = 0;
  ssize_t bytes = file ? 0 : -1;
  while (file && (bytes = ::read(file.get(), &text[size], text.size() - size)) > 0) size += bytes;
  if (bytes < 0)
    refuse(fmt::format("--hosts '{}': cannot read it: {}", path, std::strerror(errno)));
  if (size > max_file_bytes) refuse(fmt::format("--hosts '{}': the limit is 1 MiB", path));
  text.resize(size);
  return text;
}

/// In UTF-8, from the encoding that a byte order mark names. With no mark, ICU reads UTF-8.
std::string decoded(std::string_view bytes) {
  UErrorCode result = U_ZERO_ERROR;
  const char* encoding = ucnv_detectUnicodeSignature(
      bytes.data(), static_cast<std::int32_t>(bytes.size()), nullptr, &result);
  std::string text;
  icu::UnicodeString(bytes.data(), static_cast<std::int32_t>(bytes.size()), encoding)
      .toUTF8String(text);
  return text;
}

/// Undoes what editors do: byte order marks, other line ends, no-break spaces.
std::string plain(std::string_view text) {
  std::string result;
  for (std::string_view rest = text; !rest.empty();) {
    const auto replace = [&](std::string_view found, std::string_view with) {
      if (!rest.starts_with(found)) return false;
      rest.remove_prefix(found.size());
      result += with;
      return true;
    };
    if (!replace("\xEF\xBB\xBF", "") && !replace("\r\n", "\n") && !replace("\r", "\n") &&
        !replace("\xC2\xA0", " ") && !replace("\t", " ") && !replace("\x1A", "")) {
      replace(rest.substr(0, 1), rest.substr(0, 1));
    }
  }
  return result;
}

/// Blanks the comments: from `#` or a word's leading `//` to the end of the line, and `/* ... */`.
/// One that is never closed keeps its `/*`.
std::string without_comments(std::string text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    const bool starts_word = at == 0 || text[at - 1] == ' ' || text[at - 1] == '\n';
    std::size_t length = 0;
    if (rest.starts_with('#') || (starts_word && rest.starts_with("//"))) {
      length = std::min(rest.find('\n'), rest.size());
    } else if (rest.starts_with("/*")) {
      const std::size_t end = rest.find("*/", 2);
      if (end == rest.npos) break;
      length = end + 2;
    }
    for (char& letter : std::span(text).subspan(at, length)) letter = letter == '\n' ? '\n' : ' ';
  }
  return text;
}

/// `slots = 4` and `nics=a, b` are one word each.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  bool apart = true;
  for (const char letter : line) {
    if (letter == ' ') {
      apart = true;
      continue;
    }
    const bool joined = !words.empty() && (letter == '=' || words.back().ends_with('=') ||
                                           (words.size() > 1 && words.back().ends_with(',')));
    if (apart && !joined) words.emplace_back();
    words.back() += letter;
    apart = false;
  }
  return words;
}

std::size_t number_of(std::string_view text, const char* what, std::size_t least,
                      std::size_t most) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < least || number > most) {
    refuse(fmt::format("expected {} from {} to {}", what, least, most));
  }
  return number;
}

std::size_t slots_of(std::string_view text) {
  return number_of(text, "a number of slots", 0, max_slots);
}

bool is_name(std::string_view text) {
  const auto allowed = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '.' || letter == '-' || letter == '_';
  };
  return !text.empty() && text.size() <= max_name_bytes && !text.starts_with('-') &&
         std::ranges::all_of(text, allowed);
}

bool is_ipv6_address(std::string_view text) {
  const std::size_t zone = text.find('%');
  in6_addr address{};
  return ::inet_pton(AF_INET6, std::string(text.substr(0, zone)).c_str(), &address) == 1 &&
         (zone == std::string_view::npos || is_name(text.substr(zone + 1)));
}

/// `[user@]host[:slots]`. Gives whether the slots were there.
bool read_name(std::string_view word, Host& host) {
  const std::size_t user_bytes = word.find('@') + 1;
  const std::string_view user = word.substr(0, user_bytes);
  std::string_view name = word.substr(user_bytes);
  std::string_view slots;
  if (const std::size_t colon = name.rfind(':');
      colon != name.npos && !is_ipv6_address(name) && !name.ends_with(']')) {
    slots = name.substr(colon);
    name = name.substr(0, colon);
  }
  if (name.starts_with('[') && name.ends_with(']')) name = name.substr(1, name.size() - 2);
  if (!(is_name(name) || is_ipv6_address(name)) ||
      !(user.empty() || is_name(user.substr(0, user.size() - 1)))) {
    refuse("expected a host, as in `alpha`, `alpha:4` or `alpha slots=4`");
  }
  host.name = std::string(user).append(name);
  if (!slots.empty()) host.slots = slots_of(slots.substr(1));
  return !slots.empty();
}

/// In lower case, and in one of the several spellings that Open MPI takes.
std::string key_of(std::string_view word) {
  static const std::map<std::string, std::string> synonyms{{"cpu", "slots"},
                                                           {"count", "slots"},
                                                           {"slots_max", "max_slots"},
                                                           {"cpu_max", "max_slots"},
                                                           {"max_cpu", "max_slots"},
                                                           {"count_max", "max_slots"},
                                                           {"max_count", "max_slots"},
                                                           {"username", "user"},
                                                           {"user_name", "user"},
                                                           {"sockets_per_board", "sockets"},
                                                           {"cores_per_socket", "cores"}};
  std::string key(word.substr(0, word.find('=')));
  for (char& letter : key) {
    letter = letter == '-' ? '_' : static_cast<char>(std::tolower(letter & 0xff));
  }
  const auto synonym = synonyms.find(key);
  return synonym != synonyms.end() ? synonym->second : key;
}

/// Null for a key that is not among those of other launchers which a job can do without.
const char* reason_to_ignore(std::string_view key) {
  if (key == "binding") return "each node places its own threads; see --bind-threads";
  if (key == "boards" || key == "sockets" || key == "cores") return "hwloc finds a host's layout";
  return key == "ifhn" ? "nics= names a host's interfaces" : nullptr;
}

struct HostLine {
  Host host;
  std::vector<std::string> ignored_keys;
};

HostLine read_host(const std::vector<std::string>& words) {
  if (words.front().starts_with('+')) {
    refuse("it counts hosts in a scheduler's allocation; name the host, or use mpirun");
  }
  if (words.front() == "rank" && words.size() > 1 && std::isdigit(words[1][0] & 0xff) != 0) {
    refuse("this is a rank file; list the hosts in the order of their nodes, or use mpirun");
  }
  HostLine line;
  Host& host = line.host;
  std::set<std::string> keys;
  if (read_name(words.front(), host)) keys.insert("slots");
  if (host.name.find('@') != std::string::npos) keys.insert("user");
  std::optional<std::size_t> most_slots;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::string key = key_of(word);
    const std::string value = word.substr(std::min(word.find('='), word.size() - 1) + 1);
    if (!keys.insert(key).second) refuse(fmt::format("it gives the {} twice", key));
    if (key == "slots") {
      host.slots = slots_of(value);
    } else if (key == "max_slots") {
      most_slots = slots_of(value);
    } else if (key == "user") {
      if (!is_name(value)) refuse("expected a user's name");
      host.name.insert(0, value + '@');
    } else if (key == "port") {
      host.port = std::to_string(number_of(value, "a port", 1, UINT16_MAX));
    } else if (key == "nics" && !value.empty()) {
      multiedge::Config config;
      for (const multiedge::Setting& setting : config.settings()) {
        if (setting.name() == "nics") setting.set(value);
      }
      host.nics = value;
    } else if (key == "edgedsm" && !value.empty()) {
      host.edgedsm = value;
    } else if (reason_to_ignore(key) != nullptr && !value.empty()) {
      line.ignored_keys.push_back(key);
    } else {
      refuse(
          "expected slots=N, user=NAME, nics=A,B, port=N or edgedsm=PATH after the host, one host "
          "a line");
    }
  }
  // To Open MPI, a maximum of zero is none.
  if (most_slots.value_or(0) == 0) return line;
  if (!keys.contains("slots")) host.slots = *most_slots;
  if (host.slots > *most_slots) refuse("it gives more slots than max_slots");
  return line;
}

bool is_same_machine(const Host& one, const Host& other) {
  const auto machine = [](const Host& host) { return &host.name[host.name.find('@') + 1]; };
  return ::strcasecmp(machine(one), machine(other)) == 0;
}

void add(std::vector<Host>& hosts, Host host) {
  const auto earlier = std::ranges::find_if(hosts, [&](const Host& other) {
    return ::strcasecmp(other.name.c_str(), host.name.c_str()) == 0 && other.port == host.port;
  });
  if (earlier == hosts.end()) return hosts.push_back(std::move(host));
  for (const auto field : {&Host::nics, &Host::edgedsm}) {
    std::string& known = (*earlier).*field;
    if (known.empty()) known = host.*field;
    if (!(host.*field).empty() && known != host.*field) {
      refuse(fmt::format("an earlier line gives this host '{}'", known));
    }
  }
  earlier->slots += host.slots;
}

std::string excerpt(std::string_view line) {
  constexpr std::size_t most = 100;
  std::string shown(line.substr(0, most));
  std::ranges::replace_if(shown, [](unsigned char letter) { return std::iscntrl(letter); }, '?');
  return line.size() > most ? shown + "..." : shown;
}

}  // namespace

std::vector<Host> read_host_file(const std::string& path) {
  constexpr std::size_t max_hosts = 4096;
  const std::string text = plain(decoded(read_bytes(path)));
  const std::string code = without_comments(text);
  std::vector<Host> hosts;
  std::vector<Host> excluded;
  std::set<std::string> noted_keys;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    const std::string_view line =
        std::string_view(text).substr(start, text.find('\n', start) - start);
    std::vector<std::string> words = words_of(std::string_view(code).substr(start, line.size()));
    const bool in_open_comment = code.substr(start, line.size()).find("/*") != code.npos;
    start += line.size() + 1;
    try {
      if (line.find('\0') != line.npos) refuse("expected text");
      if (in_open_comment) refuse("no */ ends this comment");
      if (words.empty()) continue;
      const bool excludes = words.front().starts_with('^');
      if (excludes) words.front().erase(0, 1);
      HostLine given = read_host(words);
      add(excludes ? excluded : hosts, std::move(given.host));
      if (hosts.size() + excluded.size() > max_hosts) {
        refuse(fmt::format("the limit is {} hosts", max_hosts));
      }
      for (const std::string& key : given.ignored_keys) {
        if (!noted_keys.insert(key).second) continue;
        fmt::print(stderr, "edgedsm: {}:{}: {}= is ignored: {}\n", path, number, key,
                   reason_to_ignore(key));
      }
    } catch (const std::invalid_argument& error) {
      refuse(fmt::format("{}:{}: '{}': {}", path, number, excerpt(line), error.what()));
    }
  }
  std::erase_if(hosts, [&](const Host& host) {
    return host.slots == 0 || std::ranges::any_of(excluded, std::bind_front(is_same_machine, host));
  });
  if (hosts.empty()) refuse(fmt::format("--hosts '{}': it names no host with a slot", path));
  return hosts;
}

}  // namespace edgedsm::command
