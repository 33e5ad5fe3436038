// Barnes: all workers insert their bodies into one tree, locking each cell that they change.
#include "program.hpp"

namespace barnes {
namespace {

/// The cells that one worker has met. A slot that holds a cell never changes again, so the worker
/// needs the lock only the first time that it passes through.
class KnownCells {
 public:
  struct Entry {
    Cell* cell;
    /// Places in `entries_`. Zero, the root's place, means that no cell is known to be there.
    std::array<int, octants> children;
  };

  explicit KnownCells(Cell* root) : entries_{{root, {}}} {}
  const Entry& operator[](int place) const { return entries_[place]; }
  void learn(int parent, int octant, Cell* child) {
    entries_[parent].children[octant] = static_cast<int>(entries_.size());
    entries_.push_back({child, {}});
  }

 private:
  std::vector<Entry> entries_;
};

class LockedBuilder final : public TreeBuilder {
 public:
  Cell* build(splash::Team& team, int worker, std::span<Body* const> bodies,
              TreePart& part) override {
    if (worker == 0) root_ = part.make_cell(nullptr);
    team.barrier();
    Cell* root = root_;
    KnownCells known(root);
    for (Body* body : bodies) insert(body, known, part);
    team.barrier();
    return root;
  }

 private:
  void insert(Body* body, KnownCells& known, TreePart& part) {
    const auto point = part.grid().locate(body->position);
    for (int place = 0, level = 0;; ++level) {
      const int octant = point.child_at(level);
      if (known[place].children[octant] == 0) {
        Cell* cell = known[place].cell;
        const edgedsm::Guard guard(locks_[cell->lock]);
        TreeNode* child = cell->children[octant];
        if (child == nullptr || child->kind == Kind::leaf) {
          // Any cells that a split makes stay out of others' reach until the lock is released.
          part.insert(body, cell);
          return;
        }
        known.learn(place, octant, static_cast<Cell*>(child));
      }
      place = known[place].children[octant];
    }
  }

  Cell* root_ = nullptr;
  std::array<edgedsm::Lock, cell_locks> locks_;
};

int program(int argc, char** argv) {
  return run(argc, argv,
             "Barnes-Hut simulation of two star clusters; the tree is built under locks.",
             [](int /*bodies*/, int /*workers*/) -> TreeBuilder* {
               return edgedsm::make_shared_object<LockedBuilder>();
             });
}

}  // namespace
}  // namespace barnes

int main(int argc, char** argv) { return splash::run_main(argc, argv, barnes::program); }
