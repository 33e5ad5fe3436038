#include "multiedge/statistics.hpp"

namespace multiedge {
namespace {

template <class Counters>
struct NamedCounter {
  std::string_view name;
  std::uint64_t Counters::* member;
};

constexpr auto network_fields = std::to_array<NamedCounter<NetworkCounters>>({
    {"data_frames", &NetworkCounters::data_frames},
    {"retransmitted_frames", &NetworkCounters::retransmitted_frames},
    {"ack_frames", &NetworkCounters::ack_frames},
    {"nack_frames", &NetworkCounters::nack_frames},
    {"probe_frames", &NetworkCounters::probe_frames},
    {"out_of_order_frames", &NetworkCounters::out_of_order_frames},
    {"out_of_order_distance", &NetworkCounters::out_of_order_distance},
    {"held_frames", &NetworkCounters::held_frames},
    {"duplicate_frames", &NetworkCounters::duplicate_frames},
    {"corrupt_frames", &NetworkCounters::corrupt_frames},
    {"foreign_frames", &NetworkCounters::foreign_frames},
    {"payload_bytes", &NetworkCounters::payload_bytes},
    {"wire_bytes", &NetworkCounters::wire_bytes},
    {"fenced_ops", &NetworkCounters::fenced_ops},
    {"unfenced_ops", &NetworkCounters::unfenced_ops},
    {"wakeups", &NetworkCounters::wakeups},
    {"receive_wakeups", &NetworkCounters::receive_wakeups},
    {"send_wakeups", &NetworkCounters::send_wakeups},
    {"other_wakeups", &NetworkCounters::other_wakeups},
    {"link_failures", &NetworkCounters::link_failures},
    {"link_readmissions", &NetworkCounters::link_readmissions},
    {"remapped_bytes", &NetworkCounters::remapped_bytes},
    {"discarded_bytes", &NetworkCounters::discarded_bytes},
    {"to_all_bytes", &NetworkCounters::to_all_bytes},
    {"multicast_frames", &NetworkCounters::multicast_frames},
    {"repaired_parts", &NetworkCounters::repaired_parts},
    {"relayed_parts", &NetworkCounters::relayed_parts},
    {"service_cpu_ns", &NetworkCounters::service_cpu_ns},
    {"caller_cpu_ns", &NetworkCounters::caller_cpu_ns},
});

constexpr auto link_fields = std::to_array<NamedCounter<LinkCounters>>({
    {"tx_frames", &LinkCounters::tx_frames},
    {"rx_frames", &LinkCounters::rx_frames},
    {"tx_bytes", &LinkCounters::tx_bytes},
    {"rx_bytes", &LinkCounters::rx_bytes},
    {"kernel_drops", &LinkCounters::kernel_drops},
    {"tx_drops", &LinkCounters::tx_drops},
    {"tx_batches", &LinkCounters::tx_batches},
    {"tx_runs", &LinkCounters::tx_runs},
    {"rx_runs", &LinkCounters::rx_runs},
    {"tx_run_frames", &LinkCounters::tx_run_frames},
    {"rx_run_frames", &LinkCounters::rx_run_frames},
});

void separate(std::string& json) {
  if (json.back() != '{' && json.back() != '[') json += ", ";
}

void append_fields(std::string& json, const auto& counters, const auto& fields) {
  for (const auto& [name, member] : fields) {
    separate(json);
    json.append("\"").append(name).append("\": ").append(std::to_string(counters.*member));
  }
}

}  // namespace

NetworkCounters& NetworkCounters::operator+=(const NetworkCounters& other) {
  for (const auto& field : network_fields) this->*field.member += other.*field.member;
  for (std::size_t tag = 0; tag < tags; ++tag) tagged_bytes[tag] += other.tagged_bytes[tag];
  return *this;
}

Statistics Statistics::operator-(const Statistics& earlier) const {
  Statistics since = *this;
  for (const auto& field : network_fields) {
    since.network.*field.member -= earlier.network.*field.member;
  }
  for (std::size_t tag = 0; tag < tags; ++tag) {
    since.network.tagged_bytes[tag] -= earlier.network.tagged_bytes[tag];
  }
  for (std::size_t link = 0; link < link_count; ++link) {
    for (const auto& field : link_fields) {
      since.links[link].*field.member -= earlier.links[link].*field.member;
    }
  }
  for (std::size_t node = 0; node < node_count; ++node) {
    since.bytes_to[node] -= earlier.bytes_to[node];
  }
  return since;
}

std::string Statistics::json() const {
  std::string json = R"({"network": {)";
  append_fields(json, network, network_fields);
  json += R"(}, "links": [)";
  for (const LinkCounters& link : std::span(links).first(link_count)) {
    separate(json);
    json.append(R"({"type": ")").append(link.type).append("\"");
    append_fields(json, link, link_fields);
    json.append(R"(, "runs": ")").append(link.runs).append("\"}");
  }
  json += R"(], "bytes_to": [)";
  for (const std::uint64_t bytes : std::span(bytes_to).first(node_count)) {
    separate(json);
    json += std::to_string(bytes);
  }
  return json + "]}";
}

}  // namespace multiedge
