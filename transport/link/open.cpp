// The kinds of link, by name.
#include <stdexcept>

#include "link/link.hpp"

namespace multiedge {

std::unique_ptr<Link> open_link(std::string_view type, const LinkOptions& options) {
  if (type == "packet") return open_packet_link(options);
  if (type == "pcap") return open_pcap_link(options);
  if (type == "udp") return open_udp_link(options);
  throw std::invalid_argument("there is no link type named " + std::string(type));
}

}  // namespace multiedge
