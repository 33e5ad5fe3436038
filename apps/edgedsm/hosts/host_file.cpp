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
#include <set>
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

/// `slots = 4` and `nics=a, b` are one word each.
std::vector<std::string> words_of(std::string_view line) {
  std::vector<std::string> words;
  bool apart = true;
  for (const char letter : line.substr(0, line.find('#'))) {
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

std::size_t number_of(std::string_view text, const char* what, std::size_t most) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 1 || number > most) {
    refuse(fmt::format("expected {} from 1 to {}", what, most));
  }
  return number;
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
  if (!slots.empty()) host.slots = number_of(slots.substr(1), "a number of slots", max_slots);
  return !slots.empty();
}

Host read_host(const std::vector<std::string>& words) {
  Host host;
  std::set<std::string> keys;
  if (read_name(words.front(), host)) keys.insert("slots");
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    const std::size_t equals = word->find('=');
    std::string key = word->substr(0, equals);
    for (char& letter : key) letter = static_cast<char>(std::tolower(letter & 0xff));
    if (key == "cpu" || key == "count") key = "slots";
    const std::string value = equals == word->npos ? "" : word->substr(equals + 1);
    if (!keys.insert(key).second) refuse(fmt::format("it gives the {} twice", key));
    if (key == "slots") {
      host.slots = number_of(value, "a number of slots", max_slots);
    } else if (key == "max_slots" || key == "max-slots") {
      number_of(value, "a number of slots", max_slots);  // No job goes beyond `slots`.
    } else if (key == "port") {
      host.port = std::to_string(number_of(value, "a port", UINT16_MAX));
    } else if (key == "nics" && !value.empty()) {
      multiedge::Config config;
      for (const multiedge::Setting& setting : config.settings()) {
        if (setting.name() == "nics") setting.set(value);
      }
      host.nics = value;
    } else if (key == "edgedsm" && !value.empty()) {
      host.edgedsm = value;
    } else {
      refuse("expected slots=N, nics=A,B, port=N or edgedsm=PATH after the host, one host a line");
    }
  }
  return host;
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
  std::vector<Host> hosts;
  for (std::size_t start = 0, number = 1; start < text.size(); ++number) {
    const std::string_view line =
        std::string_view(text).substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    try {
      if (line.find('\0') != line.npos) refuse("expected text");
      if (const auto words = words_of(line); !words.empty()) add(hosts, read_host(words));
      if (hosts.size() > max_hosts) refuse(fmt::format("the limit is {} hosts", max_hosts));
    } catch (const std::invalid_argument& error) {
      refuse(fmt::format("{}:{}: '{}': {}", path, number, excerpt(line), error.what()));
    }
  }
  if (hosts.empty()) refuse(fmt::format("--hosts '{}': it names no host", path));
  return hosts;
}

}  // namespace edgedsm::command
