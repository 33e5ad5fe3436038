#include "lab/dropper.hpp"

#include <fmt/core.h>
#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <sys/socket.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <string_view>

#include "system.hpp"

namespace edgedsm::command {

namespace {

[[noreturn]] void lack_nftables(std::string_view cause) {
  throw std::runtime_error(fmt::format(
      "--loss and --cut need the kernel's nf_tables, nft_numgen and nft_hash: {}", cause));
}

nft_ctx* open_nftables() {
  // The library ends the process if it cannot open this socket.
  const Descriptor trial(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER));
  if (!trial) lack_nftables(std::strerror(errno));
  return nft_ctx_new(NFT_CTX_DEFAULT);
}

}  // namespace

Dropper::Dropper(std::span<const Entrance> entrances, double loss)
    : context_(open_nftables(), nft_ctx_free) {
  nft_ctx_buffer_error(context_.get());
  constexpr std::uint32_t scale = 1'000'000'000;
  std::string commands = "add table netdev lab\n";
  for (const auto& [interface, link, seed] : entrances) {
    commands += fmt::format(
        "add chain netdev lab cut{1}\n"
        "add chain netdev lab {0} {{ type filter hook ingress device \"{0}\" priority 0; }}\n"
        "add rule netdev lab {0} jump cut{1}\n",
        interface, link);
    if (loss == 0) continue;
    // The kernel's random numbers take no seed, so each frame is numbered and its number hashed.
    commands += fmt::format(
        "add rule netdev lab {} meta mark set numgen inc mod {} "
        "jhash meta mark mod {} seed {} <= {} drop\n",
        interface, UINT32_MAX, scale, seed, std::max(std::lround(loss * scale) - 1, 0L));
  }
  apply(commands);
}

void Dropper::set_cut(std::size_t link, bool cut) {
  apply(cut ? fmt::format("add rule netdev lab cut{} drop", link)
            : fmt::format("flush chain netdev lab cut{}", link));
}

void Dropper::apply(const std::string& commands) {
  if (nft_run_cmd_from_buffer(context_.get(), commands.c_str()) == 0) return;
  const std::string_view error = nft_ctx_get_error_buffer(context_.get());
  lack_nftables(error.substr(0, error.find('\n')));
}

}  // namespace edgedsm::command
