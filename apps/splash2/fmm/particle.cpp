#include "particle.hpp"

#include <cstdlib>
#include <numbers>

#include "cluster.hpp"

namespace fmm {

std::vector<Particle> make_particles(const Parameters& parameters) {
  constexpr double plummer_radius = 3 * std::numbers::pi / 16;
  std::srand(1);
  const auto uniform = [] { return std::rand() / (RAND_MAX + 1.0); };
  particles::ClusterSampler<2, decltype(uniform)> sampler(uniform, plummer_radius);
  const bool plummer = parameters.model == Model::plummer;

  std::vector<Particle> made(parameters.particles);
  const std::size_t originals = (made.size() + parameters.clusters - 1) / parameters.clusters;
  for (Particle& particle : std::span(made).first(originals)) {
    particle.charge = 1.0 / parameters.particles / parameters.particles;
    particle.position =
        plummer ? sampler.position_at(sampler.plummer_radius()) : sampler.in_unit_ball();
    particle.velocity = sampler.velocity_at(length(particle.position) / plummer_radius);
  }
  particles::copy_cluster(std::span(made), originals, plummer ? 2 : 1.5);
  particles::move_to_rest_frame(std::span(made));
  return made;
}

void advance(Particle& particle, int step, double time_step) {
  if (step > 0) particle.velocity += time_step / 2 * (particle.acceleration + particle.field);
  particle.acceleration = particle.field;
  particle.position += time_step * (particle.velocity + time_step / 2 * particle.acceleration);
}

}  // namespace fmm
