// gpudist._core: a function for each job, which takes the subcommand's options as a dict.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <mutex>

#include "call.hpp"
#include "gate.hpp"
#include "gpudist/gpudist.hpp"

namespace gpudist::python {

void add_steps(nb::module_& module);

namespace {

void read(Keywords& given, std::optional<MatchMetric>& metric, MatchTests& tests) {
  std::optional<int> word;
  std::optional<UnitDecimal> confidence;
  given.word("metric", word, std::array{"hamming", "l2", "bits"})("threshold", tests.threshold)(
      "ratio", tests.ratio);
  given("confidence", confidence)("max_distance", tests.max_distance)("mutual", tests.mutual)(
      "nearest", tests.nearest);
  if (word) metric = word == 1 ? MatchMetric::l2 : MatchMetric::hamming;
  if (confidence && tests.ratio) throw InputError("`ratio` excludes `confidence`");
  if (confidence) tests.ratio = UnitDecimal::of_units(UnitDecimal::kOne - confidence->units);
  if (tests.ratio && tests.ratio->units == 0) throw InputError("`ratio` must be above 0");
  if (tests.max_distance.value_or(0) < 0) throw InputError("`max_distance` must be 0 or more");
}

/// One input alone is the command's `in`.
void read_sides(Keywords& given, std::optional<Source>& in, const char* first_name,
                std::optional<Source>& first, const char* second_name,
                std::optional<Source>& second) {
  given(second_name, second);
  given(first_name, second ? first : in);
  given.table("", first, &in).table(concat(second_name, '.'), second);
}

void read(Keywords& given, Match2nn& job) {
  read_sides(given, job.in, "query", job.query, "train", job.train);
  given("transpose", job.transpose)("all", job.all);
  read(given, job.metric, job.tests);
}

void read(Keywords& given, Featmatch& job) {
  given("images", job.in)("train", job.train)("pairs", job.pairs)("transpose", job.transpose);
  given("sequential", job.sequential)("top", job.top)("global_", job.global)("image", job.image);
  given("verify", job.verify)("max_error", job.max_error)("min_inliers", job.min_inliers);
  given("keypoints", job.keypoints)("train_keypoints", job.train_keypoints);
  given.word("rule", job.rule, std::array{"hloc", "colmap"})
      .word("layout", job.layout, kMatchLayouts);
  read(given, job.metric, job.tests);
}

template <class Job>
void read_distances(Keywords& given, Job& job) {
  read_sides(given, job.in, "query", job.query, "train", job.train);
  given("more_train", job.more_train)("transpose", job.transpose)("metric", job.metric)(
      "weights", job.weights);
  for (Source& source : job.more_train) source.table = job.train.value().table;
  std::optional<Precision> precision;
  given("packed", job.packed)("degrees", job.degrees).word("precision", precision, kPrecisions);
  if (precision)
    job.precision = precision == Precision::float32 ? ScalarType::float32 : ScalarType::float64;
}

void read(Keywords& given, Knn& job) {
  read_distances(given, job);
  given("k", job.k)("radius", job.radius)("exclude_self", job.exclude_self);
}

void read(Keywords& given, Pairwise& job) {
  read_distances(given, job);
  given("condensed", job.condensed);
}

void read(Keywords& given, PointOptions& points) {
  given("sigma", points.sigma)("sigma_z", points.sigma_z)("min_sigma", points.min_sigma)(
      "max_sigma", points.max_sigma);
  given("pixel_size", points.pixel_size)("group_by", points.group_by)("ignore_z", points.ignore_z)(
      "pool", points.pool);
}

template <class Job>
void read_costs(Keywords& given, Job& job) {
  read_sides(given, job.in, "a", job.a, "b", job.b);
  read(given, job.points);
  CostOptions& cost = job.cost;
  given.word("formula", cost.formula, kFormulas).word("normalize", cost.normalize, kNormalizations);
  given.word("precision", cost.precision, kPrecisions)("width", cost.width)("dense", cost.dense);
}

void read(Keywords& given, Expdist& job) {
  read_costs(given, job);
  given("poses", job.poses)("gradient", job.gradient);
}

void read(Keywords& given, Register& job) {
  read_costs(given, job);
  given("pairs", job.pairs)("effort", job.effort);
}

void read(Keywords& given, Pick& job) {
  given("field", job.in).table("", job.in)("diameter", job.diameter)("image", job.image);
  read(given, job.points);
}

void read(Keywords& given, Fuse& job) {
  given("particles", job.in)
      .table("", job.in)("registration", job.registration)("effort", job.effort);
  given("symmetry", job.symmetry)("classes", job.classes)("image", job.image)
      .word("layout", job.layout, kPointLayouts);
  read(given, job.points);
}

void read(Keywords& given, Lasso& job) {
  given("weights", job.in).table("", job.in)("groups", job.groups)("labels", job.labels);
  given("select", job.select)("exclude", job.exclude)("output_axis", job.output_axis);
  given.word("group_weights", job.weigh_by_size, std::array{"one", "sqrt-size"})("lambda_",
                                                                                 job.lambda);
  given("broadcast", job.broadcast)("gradient", job.gradient)("prox", job.prox)("l1", job.l1)(
      "prune", job.prune);
  given("report", job.report)("zero_below", job.zero_below)("out_model", job.out_model);
}

void read(Keywords& given, Merge& job) {
  given("parts", job.parts).word("layout", job.layout, kMatchLayouts)("all", job.all);
}

/// What read_points() takes.
struct PointFile {
  std::optional<Source> source;
  PointOptions points;
};

void read(Keywords& given, PointFile& job) {
  given("file", job.source).table("", job.source);
  read(given, job.points);
}

Result solve(Context& context, const PointFile& job, const Output& /*output*/) {
  return read_points(context, job.source.value(), job.points);
}

template <class Job, class Work>
void with_job(const nb::dict& options, Work work) {
  Keywords given(options);
  Job job;
  read(given, job);
  Call call(given);
  given.finish();
  work(call, job);
}

template <class Job>
nb::tuple run(const nb::dict& options) {
  Result result;
  with_job<Job>(options, [&](Call& call, const Job& job) {
    call.run([&] { result = solve(call.context, job, call.output); });
  });
  return unpacked(result);
}

class SharedIndex {
 public:
  explicit SharedIndex(const nb::dict& options) {
    with_job<Knn>(options, [&](Call& call, const Knn& job) {
      call.run([&] { index_.emplace(call.context, job); });
      // The index goes on using its GPU's buffers.
      call.context.gpu.reset();
    });
  }

  nb::tuple knn(const nb::dict& options) {
    Result result;
    with_job<Knn>(options, [&](Call& call, Knn& job) {
      job.query.swap(job.in);
      call.run([&] {
        std::unique_lock lock(searching_, std::defer_lock);
        {
          const Resting resting;
          lock.lock();
        }
        result = index_->knn(call.context, job, call.output);
      });
    });
    return unpacked(result);
  }

 private:
  std::optional<KnnIndex> index_;
  std::mutex searching_;
};

nb::list texts_of(const std::vector<std::string>& lines) {
  nb::list texts;
  for (const std::string& line : lines) texts.append(text_of(line));
  return texts;
}

nb::list differences(const nb::dict& options) {
  Keywords given(options);
  Source expected;
  Source got;
  CompareOptions tolerances;
  given("expected", expected)("got", got)("rtol", tolerances.rtol)("atol", tolerances.atol);
  given("ignore_extra", tolerances.ignore_extra).finish();
  Comparison found;
  {
    const Working working;
    found = compare(expected, got, tolerances);
  }
  return texts_of(found.differences);
}

nb::list lines_about(const nb::dict& options) {
  Keywords given(options);
  std::optional<Source> file;
  given("file", file).finish();
  std::vector<std::string> lines;
  {
    const Working working;
    lines = file ? info(*file).lines : describe_back_ends();
  }
  return texts_of(lines);
}

/// `_errors.py` puts the messages into Python's words.
void translate(const std::exception_ptr& failure, void* /*payload*/) {
  const auto raise = [](const char* kind, const char* message) {
    const nb::object error =
        nb::module_::import_("gpudist._errors").attr(kind).attr("of")(text_of(message));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  };
  try {
    std::rethrow_exception(failure);
  } catch (const InputError& error) {
    raise("InputError", error.what());
  } catch (const SystemError& error) {
    raise("MachineError", error.what());
  }
}

}  // namespace
}  // namespace gpudist::python

NB_MODULE(_core, module) {
  using namespace gpudist;
  using namespace gpudist::python;
  allow_forking();
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = kVersion;
  module.def("match2nn", run<Match2nn>).def("featmatch", run<Featmatch>).def("knn", run<Knn>);
  module.def("pairwise", run<Pairwise>).def("expdist", run<Expdist>).def("register", run<Register>);
  module.def("pick", run<Pick>)
      .def("fuse", run<Fuse>)
      .def("lasso", run<Lasso>)
      .def("merge", run<Merge>);
  module.def("read_points", run<PointFile>).def("compare", differences).def("info", lines_about);
  module.def("drop_idle_gpus", drop_idle_gpus)
      .def("before_fork", before_fork)
      .def("after_fork", after_fork);
  nb::class_<SharedIndex>(module, "Index")
      .def(nb::init<const nb::dict&>())
      .def("knn", &SharedIndex::knn);
  add_steps(module);
}
