// How the factor is cut up, where each piece is stored, and who works on it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "analysis.hpp"
#include "dense.hpp"
#include "partition.hpp"

namespace splash::cholesky {

/// A few columns of one supernode. Its columns, taken as rows, also make a row of blocks.
struct Panel {
  Index first_column;
  Index width;
  /// Its blocks, from the top down. A panel in a domain has just one, with all of its rows.
  Index first_block;
  Index end_block;
  /// Its place among the panels outside the domains, which the workers' grid is laid over.
  Index shared_place;
};

/// The rows that one panel has within the columns of another, stored densely.
struct Block {
  Index panel;
  Index row_panel;
  /// A run of `Plan::rows`.
  Index first_row;
  Index height;
  int owner;
  /// How many products and domains are subtracted from it.
  Index updates;
  std::int64_t offset;

  bool on_diagonal() const { return panel == row_panel; }
};

/// A subtree that one worker factors alone. What it does to the rest of the matrix is summed in a
/// dense square, of which the other workers read the lower triangle.
struct Domain {
  Index first_panel;
  Index end_panel;
  /// The square's rows and columns: a run of `Plan::rows`.
  Index first_row;
  Index height;
  int owner;
  std::int64_t offset;
};

/// Views of shared memory. Only `factor` and `squares` change once the workers have started.
struct Plan {
  WorkerGrid workers;
  std::span<const Index> input_starts;
  std::span<const Index> input_rows;
  double diagonal = 0;
  std::span<const Index> rows;
  std::span<const Index> panel_of_column;
  std::span<const Panel> panels;
  std::span<const Block> blocks;
  std::span<const Domain> domains;
  /// In each of these, a worker's part has pages of its own.
  std::span<double> factor;
  std::span<double> squares;

  std::span<const Index> rows_of(const auto& piece) const {
    return rows.subspan(piece.first_row, piece.height);
  }
  std::span<const Block> blocks_of(const Panel& panel) const {
    return blocks.subspan(panel.first_block, panel.end_block - panel.first_block);
  }
  Index index_of(const Block& block) const { return static_cast<Index>(&block - blocks.data()); }
  Dense values_of(const Block& block) const {
    return {factor.data() + block.offset, block.height, panels[block.panel].width, block.height};
  }
  Dense values_of(const Domain& domain) const {
    return {squares.data() + domain.offset, domain.height, domain.height, domain.height};
  }

  /// Of the block at these two panels, both outside the domains.
  int owner_at(Index row_panel, Index panel) const {
    return workers.worker_at(panels[row_panel].shared_place, panels[panel].shared_place);
  }
  const Block& block_at(Index row_panel, Index panel) const {
    const auto column = blocks_of(panels[panel]);
    return *std::partition_point(column.begin(), column.end(),
                                 [=](const Block& block) { return block.row_panel < row_panel; });
  }

  /// The end of the run of `sorted`, from `begin` on, that lies within one panel's columns.
  std::int64_t end_of_run(std::span<const Index> sorted, std::int64_t begin) const {
    const Panel& panel = panels[panel_of_column[sorted[begin]]];
    return std::lower_bound(sorted.begin() + begin, sorted.end(),
                            panel.first_column + panel.width) -
           sorted.begin();
  }

  /// Calls `visit(block, rows, columns)` for each block that a part of the domain's square goes to.
  template <class Visit>
  void for_each_target(const Domain& domain, Visit visit) const {
    const auto indices = rows_of(domain);
    for (Range across; across.end < domain.height;) {
      across = {across.end, end_of_run(indices, across.end)};
      for (Range down{across.begin, across.begin}; down.end < domain.height;) {
        down = {down.end, end_of_run(indices, down.end)};
        visit(
            block_at(panel_of_column[indices[down.begin]], panel_of_column[indices[across.begin]]),
            down, across);
      }
    }
  }

  /// Calls `visit(worker)`, perhaps repeatedly, for each worker that needs a finished piece.
  template <class Visit>
  void for_each_reader(const Domain& domain, Visit visit) const {
    for_each_target(domain, [&](const Block& target, Range, Range) { visit(target.owner); });
  }
  template <class Visit>
  void for_each_reader(const Block& block, Visit visit) const {
    for (const Block& other : blocks_of(panels[block.panel]).subspan(1)) {
      const auto [panel, row_panel] = std::minmax(block.row_panel, other.row_panel);
      visit(block.on_diagonal() ? other.owner : owner_at(row_panel, panel));
    }
  }
  bool in_domain(const Block& block) const { return panels[block.panel].shared_place == none; }
};

/// Refuses a plan that does not fit in memory.
Plan make_plan(const Analysis& analysis, Index panel_width, int workers);

}  // namespace splash::cholesky
