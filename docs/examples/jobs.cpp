// Each job in a few statements. Run it in the folder of the samples: gpudist_example_jobs knn

#include <gpudist/gpudist.hpp>
#include <iostream>
#include <map>

namespace {

using gpudist::Array;
using gpudist::Context;

void match2nn() {
  Context context;
  const auto found = solve(context, gpudist::Match2nn{.in = gpudist::open("descriptors.h5")});
  std::cout << found.index.at(0) << ' ' << found.distance.at(0) << '\n';
}

/// A sink takes the result as it comes, so that it need not fit in memory.
void featmatch() {
  Context context;
  gpudist::Index matches = 0;
  solve(context,
        gpudist::Featmatch{.in = gpudist::open("collection.h5"), .tests = {.mutual = true}},
        {.sink = [&](const gpudist::Block& block) { matches += block["matches"].rows(); }});
  std::cout << matches << '\n';
}

/// One side in memory, and one in a file.
void knn() {
  Context context;
  const std::vector<float> flat(19, 1);
  const auto found = solve(context, gpudist::Knn{.query = Array::of("flat", flat, {1, 19}),
                                                 .train = gpudist::open("spectra.h5:/train"),
                                                 .k = 3});
  std::cout << found.index.at(0, 0) << ' ' << found.index.at(0, 1) << ' ' << found.index.at(0, 2)
            << '\n';
}

/// With `out`, the result streams to a file or, here, to standard output.
void pairwise() {
  Context context;
  const std::vector<double> corners{0, 0, 3, 4};
  solve(context, gpudist::Pairwise{.in = Array::of("corners", corners, {2, 2}), .condensed = true},
        {.out = "-"});
}

void expdist() {
  Context context;
  const auto found = solve(context, gpudist::Expdist{.in = gpudist::open("pair.h5"),
                                                     .poses = gpudist::open("pair.h5:/poses")});
  std::cout << found.cost.at(4) << '\n';
}

void pick() {
  Context context;
  const auto picks = solve(context, gpudist::Pick{.in = gpudist::open("field.h5")});
  const auto fused = solve(context, gpudist::Fuse{.in = picks.datasets});
  std::cout << picks.centre.rows() << ' ' << fused.symmetry.at(0) << '\n';
}

void register_pairs() {
  Context context;
  const auto found = solve(context, gpudist::Register{.in = gpudist::open("pair.h5")});
  std::cout << found.pose.at(0, 0) << '\n';
}

void fuse() {
  Context context;
  const auto fused = solve(context, gpudist::Fuse{.in = gpudist::open("particles.h5")});
  std::cout << fused.pose.rows() << ' ' << fused.points.rows() << '\n';
}

void lasso() {
  Context context;
  const std::vector<float> weights{3, 4, 0, 1};
  const auto found = solve(
      context,
      gpudist::Lasso{.in = Array::of("weights", weights, {2, 2}), .groups = "rows", .prox = true});
  std::cout << found.penalty.at(0) << ' ' << found.weights.at(0, 0) << ' ' << found.weights.at(1, 1)
            << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string, void (*)()> jobs{
      {"match2nn", match2nn}, {"featmatch", featmatch}, {"knn", knn},
      {"pairwise", pairwise}, {"expdist", expdist},     {"register", register_pairs},
      {"fuse", fuse},         {"lasso", lasso},         {"pick", pick}};
  if (argc != 2 || !jobs.contains(argv[1])) throw gpudist::InputError("expected the name of a job");
  jobs.at(argv[1])();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
