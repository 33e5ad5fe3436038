// Water-SpatialFL: Water-Spatial with fewer locks. Only its owner changes a cell; molecules that
// leave a brick go in one batch for each destination, and the global sums are locked once a step.
#include "cells.hpp"
#include "program.hpp"

namespace water {
namespace {

/// The molecules on their way to one worker.
struct alignas(splash::page_bytes) Inbox {
  Cell arrivals{};
};

class BatchingShare final : public BrickShare {
 public:
  BatchingShare(CellGrid& grid, const Start& start, splash::Team& team, int worker,
                std::span<Inbox> inboxes)
      : BrickShare(grid, start, worker), team_(team), inboxes_(inboxes) {
    new (&inboxes[worker]) Inbox;
  }

  void send_movers() override {
    std::vector<std::vector<Link*>> batches(inboxes_.size());
    for (const Move& move : find_movers()) {
      grid_.cell(move.from).remove(move.link);
      const int owner = grid_.owner(move.to);
      if (owner == worker_) {
        grid_.cell(move.to).push(move.link);
      } else {
        batches[owner].push_back(move.link);
      }
    }
    for (std::size_t owner = 0; owner < batches.size(); ++owner) {
      if (batches[owner].empty()) continue;
      Cell& arrivals = inboxes_[owner].arrivals;
      const edgedsm::Guard guard(arrivals.lock);
      for (Link* link : batches[owner]) arrivals.push(link);
    }
  }

  void receive_movers(bool before_energy) override {
    Cell& arrivals = inboxes_[worker_].arrivals;
    while (Link* link = arrivals.first) {
      arrivals.remove(link);
      grid_.cell(grid_.locate(link->molecule.position()[oxygen])).push(link);
    }
    list_residents();
    // The energy is found from other workers' lists too.
    if (before_energy) team_.barrier();
  }

 private:
  splash::Team& team_;
  const std::span<Inbox> inboxes_;
};

class CellsWithInboxes final : public CellGrid {
 public:
  CellsWithInboxes(const Parameters& parameters, int workers)
      : CellGrid(parameters, workers),
        inboxes_(edgedsm::allocate<Inbox>(workers, "inboxes"), workers) {}

  std::unique_ptr<Share> claim(const Start& start, splash::Team& team, int worker) override {
    return std::make_unique<BatchingShare>(*this, start, team, worker, inboxes_);
  }

  bool saves_locks() const override { return true; }

 private:
  const std::span<Inbox> inboxes_;
};

Layout* make_layout(const Parameters& parameters, int workers) {
  return edgedsm::make_shared_object<CellsWithInboxes>(parameters, workers);
}

int program(int argc, char** argv) {
  return run(argc, argv,
             {.summary = "Molecular dynamics of water, on a grid of cells, with few locks.",
              .bench_molecules = 15625,
              .make_layout = make_layout});
}

}  // namespace
}  // namespace water

int main(int argc, char** argv) { return splash::run_main(argc, argv, water::program); }
