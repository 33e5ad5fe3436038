// Water-Spatial: workers own bricks of cells. A molecule changes cells under the two cells' locks.
#include "cells.hpp"
#include "program.hpp"

namespace water {
namespace {

class LockingShare final : public BrickShare {
 public:
  using BrickShare::BrickShare;

  void send_movers() override {
    for (const Move& move : find_movers()) {
      {
        Cell& old_cell = grid_.cell(move.from);
        const edgedsm::Guard guard(old_cell.lock);
        old_cell.remove(move.link);
      }
      Cell& new_cell = grid_.cell(move.to);
      const edgedsm::Guard guard(new_cell.lock);
      new_cell.push(move.link);
    }
  }

  void receive_movers(bool /*before_energy*/) override { list_residents(); }
};

class LockedCells final : public CellGrid {
 public:
  using CellGrid::CellGrid;

  std::unique_ptr<Share> claim(const Start& start, splash::Team& /*team*/, int worker) override {
    return std::make_unique<LockingShare>(*this, start, worker);
  }
};

Layout* make_layout(const Parameters& parameters, int workers) {
  return edgedsm::make_shared_object<LockedCells>(parameters, workers);
}

int program(int argc, char** argv) {
  return run(argc, argv,
             {.summary = "Molecular dynamics of water, on a grid of cells.",
              .bench_molecules = 15625,
              .make_layout = make_layout});
}

}  // namespace
}  // namespace water

int main(int argc, char** argv) { return splash::run_main(argc, argv, water::program); }
