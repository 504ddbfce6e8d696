#include <algorithm>
#include <cmath>

#include "core/stopwatch.hpp"
#include "io/matrices/matrix_sets.hpp"
#include "neighbours/match.hpp"
#include "neighbours/match_tests.hpp"

namespace gpudist {
namespace {

struct Input {
  MatchJob job;
  std::string layout;  ///< for the summary
};

Input open_sets(const Match2nn& job) {
  const io::DescriptorSets sets =
      io::open_descriptors({job.in, job.query, job.train, job.transpose});
  const MatchRule rule = rule_for(job.metric, job.tests, std::array{sets.query, sets.train});
  if (rule.distance == Distance::euclidean) {
    const auto [query, train, format] = io::as_numbers(sets);
    return {{format, query, train, rule}, concat(format.columns, " x ", name(format.type))};
  }
  const auto [query, train, bits] = io::as_packed_bits(sets);
  if (query.row_bytes > kMaxDescriptorBytes) {
    throw InputError(sets.query.name, " has descriptors of ", size_text(query.row_bytes),
                     ", and the limit is ", size_text(kMaxDescriptorBytes),
                     "; if its columns are the descriptors, add `transpose`");
  }
  return {{{Metric::hamming, ScalarType::uint8, query.row_bytes}, query, train, rule},
          concat(bits, " bits")};
}

/// Returns the number of matches.
template <class Value>
Index write_matches(Run& run, const MatchJob& job) {
  if (run.stays_on_gpu() && !job.rule.mutual) {
    return match_on_gpu<Value>(run.back_end(), job,
                               {job.rule, job.query.rows, job.train.rows, run.place<Index>("match"),
                                run.place<Index>("index"), run.place<Value>("distance")});
  }
  constexpr Index kRowsAtOnce = 32 * kKiB;
  Index matches = 0;
  match<TwoNearestBy<Value>>(run.back_end(), job, [&](const auto& pass) {
    matches += std::ssize(pass.match) - std::ranges::count(pass.match, -1);
    for (Index first = 0; first < std::ssize(pass.match); first += kRowsAtOnce) {
      const Index count = std::min(kRowsAtOnce, std::ssize(pass.match) - first);
      std::vector<Index> indices(2 * count);
      std::vector<Value> distances(2 * count);
      for (Index at = 0; at < 2 * count; ++at) {
        indices[at] = pass.nearest[first + at / 2].index[at % 2];
        distances[at] = reported(pass.nearest[first + at / 2], static_cast<int>(at % 2));
      }
      run.result().write({pass.first_query + first,
                          {Array::of("match", pass.match.subspan(first, count)),
                           Array::of("index", indices, {count, 2}),
                           Array::of("distance", distances, {count, 2})}});
    }
  });
  return matches;
}

}  // namespace

Matches solve(Context& context, Match2nn job, const Output& output) {
  offer_table_fields(job.query, job.in);
  offer_table_fields(job.train, job.in, "train.");
  Run run("match2nn", context, output, {&job.in, &job.query, &job.train});
  Input input = timed(run.timings().read, [&] { return open_sets(job); });
  auto& [format, query, train, rule, share] = input.job;
  share = run.shard().of(query.rows);
  const bool are_bits = format.metric == Metric::hamming;

  io::ResultWriter& result = run.result();
  run.mark_part(share, query.rows, format, query, train);
  result.attribute("shard_all", job.all);
  record(rule, result);
  result.create("match", ScalarType::int64, {share.count});
  result.create("index", ScalarType::int64, {share.count, 2});
  result.create("distance", are_bits ? ScalarType::int32 : ScalarType::float64, {share.count, 2});

  const double each = static_cast<double>(train.rows) * (rule.mutual ? 2 : 1);
  run.back_end().choose(
      estimate_of(static_cast<double>(query.rows) * each, query.rows + train.rows, format),
      static_cast<double>(share.count) * each);
  const Index matches =
      (are_bits ? write_matches<std::int32_t> : write_matches<double>)(run, input.job);
  return {run.finish(concat(matches, " of ", share.count, " queries matched among ",
                            counted(train.rows, "training row"), " (", describe(rule, input.layout),
                            ")"))};
}

}  // namespace gpudist
