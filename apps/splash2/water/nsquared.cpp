// Water-Nsquared: workers own slices of one array, and every pair of molecules is considered.
#include <algorithm>

#include "program.hpp"
#include "work.hpp"

namespace water {
namespace {

/// Each molecule meets the half of the array that follows it, cyclically, so that each pair meets
/// once. A worker's *window* is its own slice and all that the slice meets.
class Slice final : public Share {
 public:
  Slice(const Parameters& parameters, std::span<Molecule> all, std::span<edgedsm::Lock> locks,
        particles::Run own, const Start& start)
      : model_(parameters),
        all_(all),
        locks_(locks),
        first_(own.first),
        oxygens_(own.size() + all.size() / 2),
        forces_(std::min(oxygens_.size(), all.size())) {
    for (auto number = static_cast<int>(own.first); number < own.end; ++number) {
      own_.push_back(new (&all[number]) Molecule(start.molecule(number)));
      new (&locks[number]) edgedsm::Lock;
    }
  }

  std::span<Molecule* const> molecules() const override { return own_; }

  double add_pair_forces() override {
    std::fill(forces_.begin(), forces_.end(), PerAtom{});
    double virial = 0;
    for_each_near_pair([&](std::size_t mine, std::size_t theirs) {
      virial += model_.add_forces(all_[number_at(mine)], all_[number_at(theirs)], forces_[mine],
                                  forces_[theirs % all_.size()]);
    });
    for (std::size_t place = 0; place < forces_.size(); ++place) {
      const std::size_t number = number_at(place);
      const edgedsm::Guard guard(locks_[number]);
      for (int atom = 0; atom < atoms; ++atom) all_[number].force[atom] += forces_[place][atom];
    }
    return virial;
  }

  Sums pair_energy() override {
    Sums sums;
    for_each_near_pair([&](std::size_t mine, std::size_t theirs) {
      const Molecule& first = all_[number_at(mine)];
      const Molecule& second = all_[number_at(theirs)];
      sums += model_.energy(first, second, model_.contact(first, second));
    });
    return sums;
  }

 private:
  std::size_t number_at(std::size_t place) const { return (first_ + place) % all_.size(); }

  /// Calls `visit` with two places in the window.
  template <class Visit>
  void for_each_near_pair(Visit visit) {
    for (std::size_t place = 0; place < oxygens_.size(); ++place) {
      oxygens_[place] = all_[number_at(place)].position()[oxygen];
    }
    const std::size_t count = all_.size();
    const PairModel model = model_;
    for (std::size_t mine = 0; mine < own_.size(); ++mine) {
      // Of two molecules that are exactly opposite, the first meets the second.
      const std::size_t last = mine + (number_at(mine) < count / 2 ? count : count - 1) / 2;
      const Vector centre = oxygens_[mine];
      for (std::size_t theirs = mine + 1; theirs <= last; ++theirs) {
        if (model.within_reach(centre, oxygens_[theirs])) visit(mine, theirs);
      }
    }
  }

  const PairModel model_;
  const std::span<Molecule> all_;
  const std::span<edgedsm::Lock> locks_;
  const std::size_t first_;
  std::vector<Molecule*> own_;
  // By place in the window.
  std::vector<Vector> oxygens_;
  std::vector<PerAtom> forces_;
};

class OneArray final : public Layout {
 public:
  explicit OneArray(const Parameters& parameters)
      : parameters_(parameters),
        molecules_(edgedsm::allocate<Molecule>(parameters.molecules, "molecules"),
                   parameters.molecules),
        locks_(edgedsm::allocate<edgedsm::Lock>(parameters.molecules, "molecule locks"),
               parameters.molecules) {}

  std::unique_ptr<Share> claim(const Start& start, splash::Team& team, int worker) override {
    const auto own = particles::Run::part_of(parameters_.molecules, worker, team.size());
    return std::make_unique<Slice>(parameters_, molecules_, locks_, own, start);
  }

  std::vector<Molecule> collect() const override { return {molecules_.begin(), molecules_.end()}; }

 private:
  const Parameters parameters_;
  const std::span<Molecule> molecules_;
  const std::span<edgedsm::Lock> locks_;
};

Layout* make_layout(const Parameters& parameters, int workers) {
  particles::require_an_item_each(workers, parameters.molecules, "molecules");
  return edgedsm::make_shared_object<OneArray>(parameters);
}

int program(int argc, char** argv) {
  return run(argc, argv,
             {.summary = "Molecular dynamics of water, considering every pair of molecules.",
              .bench_molecules = 10648,
              .make_layout = make_layout});
}

}  // namespace
}  // namespace water

int main(int argc, char** argv) { return splash::run_main(argc, argv, water::program); }
