#include "analysis.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace splash::cholesky {
namespace {

using Indices = std::vector<Index>;

/// Sorts pairs into `count` lists, keeping their order. `pairs(add)` calls `add(list, item)`.
template <class Pairs>
Lists grouped(Index count, Pairs pairs) {
  Lists lists{.starts = Indices(count + 1)};
  pairs([&](Index list, Index /*item*/) { ++lists.starts[list + 1]; });
  std::partial_sum(lists.starts.begin(), lists.starts.end(), lists.starts.begin());
  lists.items.resize(lists.starts.back());
  Indices next = lists.starts;
  pairs([&](Index list, Index item) { lists.items[next[list]++] = item; });
  return lists;
}

Lists transposed(const Lists& lists) {
  return grouped(lists.size(), [&](auto add) {
    for (Index list = 0; list < lists.size(); ++list) {
      for (const Index item : lists[list]) add(item, list);
    }
  });
}

/// Each column's parent: the first row below the diagonal in that column of L. Liu's algorithm.
Indices elimination_tree(const Pattern& pattern) {
  const Lists columns_of_row = transposed(pattern);
  Indices parent(pattern.size(), none);
  Indices shortcut(pattern.size(), none);
  for (Index row = 0; row < pattern.size(); ++row) {
    for (Index node : columns_of_row[row]) {
      while (node != none && node != row) {
        if (shortcut[node] == none) parent[node] = row;
        node = std::exchange(shortcut[node], row);
      }
    }
  }
  return parent;
}

Indices subtree_sizes(const Indices& parent) {
  Indices sizes(parent.size(), 1);
  for (Index node = 0; node < std::ssize(parent); ++node) {
    if (parent[node] != none) sizes[parent[node]] += sizes[node];
  }
  return sizes;
}

/// Each node's place in a postorder. Siblings keep their order.
Indices postorder(const Indices& parent) {
  const Indices sizes = subtree_sizes(parent);
  Indices place(parent.size());
  // Where the places that are left for a node's children end.
  Indices room_end(parent.size());
  auto roots_end = static_cast<Index>(parent.size());
  for (Index node = roots_end - 1; node >= 0; --node) {
    Index& end = parent[node] == none ? roots_end : room_end[parent[node]];
    place[node] = room_end[node] = end - 1;
    end -= sizes[node];
  }
  return place;
}

/// A row is an ancestor of its columns, so a postorder keeps every entry in the lower triangle.
Pattern renumbered(const Pattern& pattern, const Indices& place) {
  return transposed(grouped(pattern.size(), [&](auto add) {
    for (Index column = 0; column < pattern.size(); ++column) {
      for (const Index row : pattern[column]) add(place[row], place[column]);
    }
  }));
}

/// The entries in each column of L, in time near the size of the input (Gilbert, Ng and Peyton).
/// Row i of L is the union of the paths from its entries up to i. So add 1 where each path begins,
/// take 1 off where it meets the one before and above i, and sum over subtrees.
Indices column_counts(const Pattern& pattern, const Indices& parent) {
  Indices counts(pattern.size());
  Indices latest_column(pattern.size(), none);
  // Finished columns point towards their lowest unfinished ancestor.
  Indices ancestor(pattern.size());
  std::iota(ancestor.begin(), ancestor.end(), 0);
  for (Index column = 0; column < pattern.size(); ++column) {
    for (const Index row : pattern[column]) {
      ++counts[column];
      Index meeting = std::exchange(latest_column[row], column);
      if (meeting == none) continue;
      while (ancestor[meeting] != meeting)
        meeting = ancestor[meeting] = ancestor[ancestor[meeting]];
      --counts[meeting];
    }
    if (parent[column] == none) continue;
    ancestor[column] = parent[column];
    --counts[parent[column]];
  }
  for (Index column = 0; column < pattern.size(); ++column) {
    if (parent[column] != none) counts[parent[column]] += counts[column];
  }
  return counts;
}

/// Runs of columns that have the same rows, each joined to the run before when that is its child
/// and few zeros need be stored: narrow supernodes make slow products.
std::vector<Supernode> amalgamated_supernodes(const Indices& parent, const Indices& counts) {
  const auto order = static_cast<Index>(parent.size());
  std::vector<Supernode> supernodes;
  std::int64_t latest_entries = 0;
  for (Index first = 0, end = 0; first < order; first = end) {
    std::int64_t entries = counts[end++];
    while (end < order && parent[end - 1] == end && counts[end - 1] == counts[end] + 1) {
      entries += counts[end++];
    }
    if (first > 0 && parent[first - 1] == first) {
      const std::int64_t width = end - supernodes.back().first_column;
      const std::int64_t stored = width * (width - 1) / 2 + width * counts[end - 1];
      const std::int64_t zeros = stored - entries - latest_entries;
      if (zeros * (width <= 16 ? 3 : 20) <= stored) {
        supernodes.back().width = static_cast<Index>(width);
        latest_entries += entries;
        continue;
      }
    }
    supernodes.push_back({first, end - first, none});
    latest_entries = entries;
  }
  return supernodes;
}

/// A supernode's rows are those of its columns in the input, and those that its children pass up.
void find_rows(Analysis& analysis) {
  std::vector<Supernode>& supernodes = analysis.supernodes;
  Indices supernode_of;
  for (Index index = 0; index < std::ssize(supernodes); ++index) {
    supernode_of.insert(supernode_of.end(), supernodes[index].width, index);
  }
  std::vector<Indices> children(supernodes.size());
  Indices last_seen_in(supernode_of.size(), none);
  Indices rows;
  for (Index index = 0; index < std::ssize(supernodes); ++index) {
    Supernode& supernode = supernodes[index];
    const auto add = [&](std::span<const Index> more) {
      for (const Index row : more) {
        if (std::exchange(last_seen_in[row], index) != index) rows.push_back(row);
      }
    };
    rows.clear();
    for (Index column = 0; column < supernode.width; ++column) {
      add(analysis.pattern[supernode.first_column + column]);
    }
    for (const Index child : children[index]) {
      add(analysis.rows[child].subspan(supernodes[child].width));
    }
    std::sort(rows.begin(), rows.end());
    analysis.rows.items.insert(analysis.rows.items.end(), rows.begin(), rows.end());
    analysis.rows.close();
    if (std::ssize(rows) == supernode.width) continue;
    supernode.parent = supernode_of[rows[supernode.width]];
    children[supernode.parent].push_back(index);
  }
}

}  // namespace

double diagonal_value(const Pattern& pattern) {
  Indices counts(pattern.size());
  for (Index column = 0; column < pattern.size(); ++column) {
    counts[column] += static_cast<Index>(pattern[column].size());
    for (const Index row : pattern[column].subspan(1)) ++counts[row];
  }
  return 0.1 + *std::max_element(counts.begin(), counts.end());
}

Analysis analyse(const Pattern& input) {
  const Indices place = postorder(elimination_tree(input));
  Analysis analysis{.pattern = renumbered(input, place), .input_column = Indices(input.size())};
  for (Index column = 0; column < input.size(); ++column) {
    analysis.input_column[place[column]] = column;
  }
  const Indices parent = elimination_tree(analysis.pattern);
  const Indices counts = column_counts(analysis.pattern, parent);
  for (const double count : counts) {
    analysis.factor_entries += static_cast<std::int64_t>(count);
    // A square root, count - 1 divisions, and count (count - 1) / 2 multiplications and as many
    // subtractions.
    analysis.operations += count * count;
  }
  if (analysis.factor_entries > most_factor_entries) {
    throw InputError(fmt::format(
        "the factor would have {} entries, and the limit is {}; use a smaller matrix, or order it "
        "to reduce fill",
        analysis.factor_entries, most_factor_entries));
  }
  analysis.supernodes = amalgamated_supernodes(parent, counts);
  find_rows(analysis);
  return analysis;
}

}  // namespace splash::cholesky
