// Drops frames as they enter interfaces, with nftables, so that no sender is told.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

struct nft_ctx;

namespace edgedsm::command {

class Dropper {
 public:
  struct Entrance {
    std::string interface;
    std::size_t link;
    /// With `loss`, it fixes which of the interface's frames are dropped, by their number.
    std::uint32_t seed;
  };

  /// Acts on the network namespace that the process is in now.
  Dropper(std::span<const Entrance> entrances, double loss);

  void set_cut(std::size_t link, bool cut);

 private:
  void apply(const std::string& commands);

  std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context_;
};

}  // namespace edgedsm::command
