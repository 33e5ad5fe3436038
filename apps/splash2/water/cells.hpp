// What the two spatial programs share: a grid of cells, each with a linked list of molecules.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "simulation.hpp"

namespace water {

struct Link {
  Molecule molecule;
  Link* next;
  int number;
};

/// Holds the molecules whose oxygens were inside it at the end of the last step.
struct Cell {
  Link* first;
  edgedsm::Lock lock;

  void push(Link* link);
  void remove(const Link* link);
};

using CellIndex = std::array<int, 3>;

/// The cells from `least` up to, but not including, `end` on each axis.
struct Brick {
  CellIndex least;
  CellIndex end;

  int length(int axis) const { return end[axis] - least[axis]; }
  int cells() const { return length(0) * length(1) * length(2); }
  bool contains(const CellIndex& index) const;
  /// z varies fastest.
  std::vector<CellIndex> indices() const;
};

class CellGrid : public Layout {
 public:
  /// Refuses more workers than there are cells.
  CellGrid(const Parameters& parameters, int workers);

  std::vector<Molecule> collect() const override;

  const Parameters& parameters() const { return parameters_; }
  int cells_per_side() const { return cells_per_side_; }
  double cell_side() const { return cell_side_; }
  const Brick& brick(int worker) const { return bricks_[worker]; }

  CellIndex locate(const Vector& position) const;
  int owner(const CellIndex& index) const;
  Cell& cell(const CellIndex& index) const {
    return cells_[(index[0] * cells_per_side_ + index[1]) * cells_per_side_ + index[2]];
  }

 private:
  void deal_out(const Brick& brick, int workers);

  const Parameters parameters_;
  const int cells_per_side_;
  const double cell_side_;
  Cell* cells_ = nullptr;
  edgedsm::Vector<Brick> bricks_;
};

/// The molecules in one worker's brick. The worker writes only their forces, and so needs no locks,
/// but computes each pair from both sides.
class BrickShare : public Share {
 public:
  /// Makes the molecules that start in the brick.
  BrickShare(CellGrid& grid, const Start& start, int worker);

  std::span<Molecule* const> molecules() const override { return molecules_; }
  double add_pair_forces() override;
  Sums pair_energy() override;

 protected:
  struct Move {
    Link* link;
    CellIndex from;
    CellIndex to;
  };

  /// Reads no list, since other workers may be changing them.
  std::vector<Move> find_movers() const;
  /// Reads the brick's lists anew.
  void list_residents();

  CellGrid& grid_;
  const int worker_;

 private:
  struct Resident {
    Link* link;
    CellIndex cell;
  };
  /// A layer of cells, and the square of its distance from a molecule.
  struct Layer {
    int index;
    double gap_squared;
  };

  void find_layers(double coordinate, std::vector<Layer>& layers) const;
  template <class Visit>
  void for_each_neighbour(const Molecule& molecule, Visit visit);

  const PairModel model_;
  /// A molecule may have moved a little way out of its cell.
  const double search_radius_;
  std::vector<Resident> residents_;
  std::vector<Molecule*> molecules_;
  std::array<std::vector<Layer>, 3> layers_;
};

}  // namespace water
