#include "driver/handshake.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "link/sealed.hpp"
#include "link/secrets.hpp"

namespace multiedge {
namespace {

using Numbers = std::vector<std::uint64_t>;

std::string write_numbers(std::span<const std::uint64_t> numbers) {
  std::string text;
  for (const std::uint64_t number : numbers) text.append(std::to_string(number)).append(" ");
  return text;
}

Numbers read_numbers(std::string_view text, std::size_t count, std::size_t node) {
  Numbers numbers(count);
  for (std::uint64_t& number : numbers) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || end == text.data() + text.size()) {
      throw std::runtime_error(fmt::format("node {} is at another step of the job", node));
    }
    text.remove_prefix(static_cast<std::size_t>(end - text.data()) + 1);
  }
  return numbers;
}

/// What a node says of itself, after the settings that must be the same everywhere.
enum Field : std::uint8_t {
  crowding_factor,
  frame_bytes,
  capacity_frames,
  capacity_runs,
  multicasts,
  first_address
};

std::uint32_t secret(const Job::Key& key, Purpose purpose, std::size_t from, std::size_t to) {
  return wire::load<std::uint32_t>(wire::bytes_of(derive(key, purpose, from, to)).data());
}

/// A locally administered multicast MAC address, for this job and link alone.
LinkAddress group_of(const Job::Key& key, std::size_t link) {
  constexpr LinkAddress local_multicast = 0x03;
  return LinkAddress{secret(key, Purpose::multicast, link, 0)} << 16 | local_multicast;
}

/// A frame must hold the longest report, which grows with the links, or else a whole page. With up
/// to 26 links, the smallest MTU leaves enough even after the headers of UDP and encryption.
std::size_t shortest_frame(std::size_t links, bool whole_pages) {
  if (whole_pages) return sizeof(wire::Header) + sizeof(wire::Record) + 4096;
  constexpr std::size_t floor_bytes = 512;
  wire::Report longest{.links = static_cast<std::uint8_t>(links)};
  for (wire::Report::Lane& lane : longest.lane)
    lane.words = static_cast<std::uint8_t>(lane.arrived.size());
  return std::max(floor_bytes, sizeof(wire::Header) + longest.encoded_bytes());
}

Numbers describe_node(const Config& config, std::span<Link* const> links, int crowding) {
  Numbers card{static_cast<std::uint64_t>(crowding), static_cast<std::uint64_t>(config.frame_bytes),
               UINT32_MAX, UINT32_MAX, config.multicast ? 1U : 0U};
  // The setting, and what the probes have put in it, are about whole frames on the wire.
  if (config.secure) card[frame_bytes] -= seal_head_bytes + seal_tag_bytes;
  if (!links.empty()) card[frame_bytes] -= links.front()->facts().run_overhead_bytes;
  for (const Link* link : links) {
    card[frame_bytes] = std::min(card[frame_bytes], link->facts().frame_bytes);
    card[capacity_frames] = std::min(card[capacity_frames], link->facts().capacity_frames);
    const bool has_runs = link->facts().runs != Runs::off;
    card[capacity_runs] = std::min(card[capacity_runs], has_runs ? link->facts().capacity_runs : 0);
    if (!link->facts().can_multicast) card[multicasts] = 0;
    card.push_back(link->facts().address);
  }
  return card;
}

std::vector<Numbers> exchange_cards(Job& job, const Config& config, const Numbers& mine) {
  const std::size_t links = mine.size() - first_address;
  const std::string shape =
      fmt::format("wire version {}, {} {} links, scheduler {}, ", wire::version, links,
                  config.link_type == "udp" ? "UDP" : "Ethernet", config.scheduler) +
      (config.copy_mode == "map" ? "copy mode map" : "no remapping") +
      (config.secure ? ", secure" : "");
  std::vector<Numbers> cards;
  for (const std::string_view text : job.exchange(shape + ";" + write_numbers(mine))) {
    const std::string_view theirs = text.substr(0, text.find(';'));
    if (theirs != shape || theirs.size() == text.size()) {
      throw std::runtime_error(fmt::format("node {} has {}, but node {} has {}", cards.size(),
                                           theirs, index(job.self()), shape));
    }
    cards.push_back(read_numbers(text.substr(shape.size() + 1), mine.size(), cards.size()));
  }
  return cards;
}

}  // namespace

Agreement shake_hands(Job& job, const Job::Key& key, const Config& config,
                      std::span<Link* const> links, int crowding) {
  const std::vector<Numbers> cards =
      exchange_cards(job, config, describe_node(config, links, crowding));
  Agreement agreement;
  Tuning& tuning = agreement.tuning;
  tuning = {.frame_bytes = wire::max_frame_bytes,
            .window_frames = static_cast<std::size_t>(config.window_frames),
            .strict = config.ordering == "strict",
            .cut_at_pages = config.copy_mode == "map",
            .peer_timeout = Time(static_cast<std::int64_t>(config.peer_timeout_s * 1e9))};
  tuning.multicasts =
      std::ranges::all_of(cards, [](const Numbers& card) { return card[multicasts] != 0; });
  const std::size_t least_frame_bytes = shortest_frame(links.size(), tuning.cut_at_pages);
  for (std::size_t node = 0; node < cards.size(); ++node) {
    if (cards[node][frame_bytes] < least_frame_bytes) {
      throw std::runtime_error(fmt::format(
          "a link of node {} carries only {} bytes a frame, and {} links in copy mode {} "
          "need {}: raise the MTU by {}",
          node, cards[node][frame_bytes], links.size(), config.copy_mode, least_frame_bytes,
          least_frame_bytes - cards[node][frame_bytes]));
    }
    tuning.frame_bytes = std::min(tuning.frame_bytes, cards[node][frame_bytes]);
    tuning.crowding = std::max(tuning.crowding, static_cast<int>(cards[node][crowding_factor]));
  }

  if (!links.empty()) tuning.envelope_bytes = links.front()->facts().envelope_bytes;

  const std::size_t self = index(job.self());
  const std::size_t senders = std::max<std::size_t>(cards.size() - 1, 1);
  for (std::size_t peer = 0; peer < cards.size(); ++peer) {
    const auto window_runs = static_cast<std::uint32_t>(
        cards[self][capacity_runs] == 0 ? 0 : cards[peer][capacity_runs] / senders);
    agreement.terms.push_back(
        {job.self(), node_id(peer), secret(key, Purpose::token, self, peer),
         secret(key, Purpose::token, peer, self),
         link_window(
             cards[peer][capacity_frames], senders,
             widest_link_window(tuning.frame_bytes, window_runs == 0 ? Runs::off : Runs::whole,
                                config.threads > 1)),
         secret(key, Purpose::sequence, std::min(self, peer), std::max(self, peer)), window_runs,
         secret(key, Purpose::multicast, peer, 1), secret(key, Purpose::multicast, peer, 2)});
  }
  for (std::size_t link = 0; link < links.size(); ++link) {
    std::vector<LinkAddress> addresses;
    addresses.reserve(cards.size());
    for (const Numbers& card : cards) addresses.push_back(card[first_address + link]);
    links[link]->connect(addresses);
    if (tuning.multicasts) links[link]->join(group_of(key, link));
  }
  return agreement;
}

std::uint64_t exchange_frame_counts(Job& job, std::span<const std::uint64_t> sent_to) {
  std::uint64_t total = 0;
  std::size_t node = 0;
  for (const std::string& text : job.exchange(write_numbers(sent_to))) {
    total += read_numbers(text, sent_to.size(), node++)[index(job.self())];
  }
  return total;
}

}  // namespace multiedge
