#include "cells.hpp"

#include <algorithm>
#include <cmath>

#include "work.hpp"

namespace water {

void Cell::push(Link* link) {
  link->next = first;
  first = link;
}

void Cell::remove(const Link* link) {
  Link** pointer = &first;
  while (*pointer != link) pointer = &(*pointer)->next;
  *pointer = link->next;
}

bool Brick::contains(const CellIndex& index) const {
  for (int axis = 0; axis < 3; ++axis) {
    if (index[axis] < least[axis] || index[axis] >= end[axis]) return false;
  }
  return true;
}

std::vector<CellIndex> Brick::indices() const {
  std::vector<CellIndex> all;
  for (int x = least[0]; x < end[0]; ++x) {
    for (int y = least[1]; y < end[1]; ++y) {
      for (int z = least[2]; z < end[2]; ++z) all.push_back({x, y, z});
    }
  }
  return all;
}

CellGrid::CellGrid(const Parameters& parameters, int workers)
    : parameters_(parameters),
      cells_per_side_(static_cast<int>(parameters.box() / parameters.cutoff)),
      cell_side_(parameters.box() / cells_per_side_) {
  const Brick whole{{}, {cells_per_side_, cells_per_side_, cells_per_side_}};
  particles::require_an_item_each(workers, whole.cells(), "cells");
  cells_ = edgedsm::allocate<Cell>(whole.cells(), "cells");
  deal_out(whole, workers);
}

/// Halves the workers, and cuts the brick's longest side in proportion, until each has a brick.
void CellGrid::deal_out(const Brick& brick, int workers) {
  if (workers == 1) {
    bricks_.push_back(brick);
    return;
  }
  int longest = 0;
  for (int axis = 1; axis < 3; ++axis) {
    if (brick.length(axis) > brick.length(longest)) longest = axis;
  }
  const int half = workers / 2;
  const int layers = (brick.length(longest) * half + half) / workers;
  Brick lower = brick;
  Brick upper = brick;
  lower.end[longest] = upper.least[longest] = brick.least[longest] + layers;
  // Neither side may get more workers than it has cells.
  const int lower_workers = std::clamp(half, workers - upper.cells(), lower.cells());
  deal_out(lower, lower_workers);
  deal_out(upper, workers - lower_workers);
}

CellIndex CellGrid::locate(const Vector& position) const {
  CellIndex index;
  for (int axis = 0; axis < 3; ++axis) {
    index[axis] = std::min(static_cast<int>(position[axis] / cell_side_), cells_per_side_ - 1);
  }
  return index;
}

int CellGrid::owner(const CellIndex& index) const {
  int worker = 0;
  while (!bricks_[worker].contains(index)) ++worker;
  return worker;
}

std::vector<Molecule> CellGrid::collect() const {
  std::vector<Molecule> molecules(parameters_.molecules);
  std::vector<bool> seen(molecules.size());
  for (const Brick& brick : bricks_) {
    for (const CellIndex& index : brick.indices()) {
      for (const Link* link = cell(index).first; link != nullptr; link = link->next) {
        const auto number = static_cast<std::size_t>(link->number);
        if (number >= seen.size() || seen[number]) return {};
        if (locate(link->molecule.position()[oxygen]) != index) return {};
        seen[number] = true;
        molecules[number] = link->molecule;
      }
    }
  }
  if (std::find(seen.begin(), seen.end(), false) != seen.end()) return {};
  return molecules;
}

BrickShare::BrickShare(CellGrid& grid, const Start& start, int worker)
    : grid_(grid),
      worker_(worker),
      model_(grid.parameters()),
      search_radius_(model_.reach() + longest_move) {
  const Brick brick = grid.brick(worker);
  for (const CellIndex& index : brick.indices()) new (&grid.cell(index)) Cell{};

  std::vector<int> numbers;
  for (int number = 0; number < grid.parameters().molecules; ++number) {
    if (brick.contains(grid.locate(start.oxygen_position(number)))) numbers.push_back(number);
  }
  Link* spare = edgedsm::allocate<Link>(std::max<std::size_t>(numbers.size(), 1), "molecules");
  for (const int number : numbers) {
    Link* link = new (spare++) Link{.molecule = start.molecule(number), .number = number};
    grid.cell(grid.locate(start.oxygen_position(number))).push(link);
  }
  list_residents();
}

void BrickShare::list_residents() {
  residents_.clear();
  molecules_.clear();
  for (const CellIndex& index : grid_.brick(worker_).indices()) {
    for (Link* link = grid_.cell(index).first; link != nullptr; link = link->next) {
      residents_.push_back({link, index});
      molecules_.push_back(&link->molecule);
    }
  }
}

std::vector<BrickShare::Move> BrickShare::find_movers() const {
  std::vector<Move> moves;
  for (const auto& [link, from] : residents_) {
    const CellIndex to = grid_.locate(link->molecule.position()[oxygen]);
    if (to != from) moves.push_back({link, from, to});
  }
  return moves;
}

void BrickShare::find_layers(double coordinate, std::vector<Layer>& layers) const {
  const double side = grid_.cell_side();
  const int count = grid_.cells_per_side();
  const auto first = static_cast<int>(std::floor((coordinate - search_radius_) / side));
  const auto last = static_cast<int>(std::floor((coordinate + search_radius_) / side));
  layers.clear();
  if (last - first >= count) {
    // The search goes right round the box, and must not meet a layer twice.
    for (int index = 0; index < count; ++index) layers.push_back({index, 0});
    return;
  }
  for (int index = first; index <= last; ++index) {
    const double gap = std::max({0.0, index * side - coordinate, coordinate - (index + 1) * side});
    layers.push_back({(index + count) % count, gap * gap});
  }
}

/// Hydrogens stick out of their molecule's cell, so the 27 nearest cells are not always enough.
template <class Visit>
void BrickShare::for_each_neighbour(const Molecule& molecule, Visit visit) {
  const Vector centre = molecule.position()[oxygen];
  for (int axis = 0; axis < 3; ++axis) find_layers(centre[axis], layers_[axis]);
  for (const Layer& x : layers_[0]) {
    for (const Layer& y : layers_[1]) {
      for (const Layer& z : layers_[2]) {
        const double gap_squared = x.gap_squared + y.gap_squared + z.gap_squared;
        if (gap_squared > search_radius_ * search_radius_) continue;
        const Link* link = grid_.cell({x.index, y.index, z.index}).first;
        for (; link != nullptr; link = link->next) {
          const Molecule& other = link->molecule;
          if (&other != &molecule && model_.within_reach(centre, other.position()[oxygen])) {
            visit(other);
          }
        }
      }
    }
  }
}

double BrickShare::add_pair_forces() {
  double virial = 0;
  for (Molecule* molecule : molecules_) {
    PerAtom force = molecule->force;
    PerAtom discarded{};
    for_each_neighbour(*molecule, [&](const Molecule& other) {
      virial += model_.add_forces(*molecule, other, force, discarded);
    });
    molecule->force = force;
  }
  return virial / 2;
}

Sums BrickShare::pair_energy() {
  Sums twice;
  for (const Molecule* molecule : molecules_) {
    for_each_neighbour(*molecule, [&](const Molecule& other) {
      twice += model_.energy(*molecule, other, model_.contact(*molecule, other));
    });
  }
  return {.intermolecular = twice.intermolecular / 2, .reaction = twice.reaction / 2};
}

}  // namespace water
