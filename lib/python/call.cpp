#include "call.hpp"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <list>

#include "gate.hpp"

namespace gpudist::python {
namespace {

/// The GIL guards them. They are never destroyed, as CUDA may end before this library does.
std::list<cuda::Context>*& idle_gpus() {
  static auto* gpus = new std::list<cuda::Context>;
  return gpus;
}

[[noreturn]] void refuse(const char* name, nb::handle value, const std::string& wanted) {
  throw InputError("`", name, "` must be ", wanted, ", not ",
                   std::string_view(nb::repr(value).c_str()).substr(0, 60));
}

template <class T>
void read_number(const char* name, nb::handle value, T& field, const char* wanted) {
  if (nb::isinstance<nb::str>(value) || !nb::try_cast(value, field)) refuse(name, value, wanted);
}

void read_device(const std::string& text, Context& context) {
  const std::vector<std::string> parts = split(text, ':');
  constexpr std::array kNames{"auto", "cpu", "cuda"};
  const auto* known = std::ranges::find(kNames, parts.empty() ? "" : parts[0]);
  context.ordinal = parts.size() == 2 && parts[0] == "cuda"
                        ? parse_number<int>(parts[1]).value_or(-1)
                    : parts.size() == 1 ? 0
                                        : -1;
  if (known == kNames.end() || context.ordinal < 0)
    throw InputError("`device` must be 'auto', 'cpu', 'cuda' or 'cuda:N', not '", text, "'");
  context.device = static_cast<Context::Device>(known - kNames.begin());
}

void read_kernel(const std::string& text, Context& context) {
  for (const cuda::Kernel kernel : cuda::kKernels) {
    if (name(kernel) == text) context.kernel = kernel;
  }
  for (const cpu::InstructionSet set : cpu::kInstructionSets) {
    if (name(set) == text) context.instruction_set = set;
  }
  if (!context.kernel && !context.instruction_set)
    throw InputError("`kernel` must be one that `info()` lists, not '", text, "'");
}

}  // namespace

Keywords::Keywords(const nb::dict& given) {
  for (const auto [name, value] : given) {
    if (!value.is_none()) left_.emplace_back(nb::borrow<nb::str>(name).c_str(), value);
  }
  (*this)("follow_external", policy_.follow_external)("trust_sizes", policy_.trust_sizes);
}

nb::handle Keywords::take(std::string_view name) {
  const auto found = std::ranges::find(left_, name, &decltype(left_)::value_type::first);
  if (found == left_.end()) return {};
  const nb::handle value = found->second;
  left_.erase(found);
  return value;
}

Keywords& Keywords::table(const std::string& prefix, std::optional<Source>& own,
                          std::optional<Source>* in) {
  TableChoice choice{.field_prefix = prefix};
  const auto keyword = [&](const char* name) {
    return (prefix.empty() ? "" : prefix.substr(0, prefix.size() - 1) + '_') + name;
  };
  std::optional<std::string> rows;
  (*this)(keyword("header").c_str(), choice.header)(keyword("columns").c_str(), choice.columns)(
      keyword("rows").c_str(), rows);
  if (rows && !(choice.rows = Slice::parse(*rows)))
    throw InputError(choice.field("rows"), " must be a slice without a step, not ", *rows);
  if (std::optional<Source>& source = own || in == nullptr ? own : *in) {
    source->table = choice;
  } else if (choice.is_given()) {
    throw InputError(choice.given_field(), " is for an input that was not given");
  }
  return *this;
}

void Keywords::finish() const {
  if (!left_.empty())
    throw nb::type_error(concat("unexpected keyword argument '", left_[0].first, "'").c_str());
}

void Keywords::read(const char* /*name*/, nb::handle value, Source& field) const {
  field = source_of(value);
  field.policy = policy_;
}

void Keywords::read(const char* name, nb::handle value, bool& field) {
  double number = 0;
  read_number(name, value, number, "True or False");
  if (number != 0 && number != 1) refuse(name, value, "True or False");
  field = number != 0;
}

void Keywords::read(const char* name, nb::handle value, int& field) {
  read_number(name, value, field, "a whole number below 2^31");
}

void Keywords::read(const char* name, nb::handle value, Index& field) {
  read_number(name, value, field, "a whole number");
}

void Keywords::read(const char* name, nb::handle value, double& field) {
  read_number(name, value, field, "a number");
  if (!std::isfinite(field)) refuse(name, value, "finite");
}

// As it prints, so that NumPy's float32 0.8 is 0.8.
void Keywords::read(const char* name, nb::handle value, UnitDecimal& field) {
  const std::optional<UnitDecimal> decimal = UnitDecimal::parse(nb::str(value).c_str());
  if (!decimal) refuse(name, value, "a decimal from 0 to 1");
  field = *decimal;
}

void Keywords::read(const char* name, nb::handle value, std::string& field) {
  if (!nb::isinstance<nb::str>(value) && !nb::hasattr(value, "__fspath__"))
    refuse(name, value, "text");
  field = bytes_of_text(value);
}

int Keywords::place_of(const char* name, nb::handle value, const std::vector<std::string>& words) {
  const auto found = std::ranges::find(words, nb::str(value).c_str());
  if (found == words.end()) refuse(name, value, "one of '" + join(words, "', '") + "'");
  return static_cast<int>(found - words.begin());
}

Call::Call(Keywords& keywords) : progress_(keywords.take("progress")), log_(keywords.take("_log")) {
  std::optional<std::string> device;
  std::optional<std::string> kernel;
  std::vector<int> shard;
  keywords("device", device)("kernel", kernel)("threads", context.threads)("memory_limit",
                                                                           context.memory_limit);
  keywords("out", output.out)("overwrite", output.overwrite)("timings", output.timings)("shard",
                                                                                        shard);
  if (device) read_device(*device, context);
  if (kernel) read_kernel(*kernel, context);
  if (shard.size() == 2) output.shard = {shard[0], shard[1]};
  if (!shard.empty() && !output.shard)
    throw InputError("`shard` must be a part and a count, as in (0, 4)");
  if (const nb::handle place = keywords.take("_place")) {
    output.place = [place](const Array& dataset) {
      const nb::gil_scoped_acquire gil;
      const nb::object address =
          place(dataset.name.c_str(), name(dataset.type).data(), dataset.shape);
      return PyLong_AsVoidPtr(address.ptr());
    };
  }
  if constexpr (cuda::kBuilt) {
    std::list<cuda::Context>& idle = *idle_gpus();
    const auto own = std::ranges::find(
        idle, context.ordinal, [](const cuda::Context& gpu) { return gpu.device().ordinal; });
    if (own == idle.end()) return;
    context.gpu = *own;
    idle.erase(own);
  }
}

Call::~Call() {
  if (context.gpu) idle_gpus()->push_front(*context.gpu);
}

void Call::run(const std::function<void()>& work) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{100};
  std::atomic<double> done = 0;
  Clock::time_point next = Clock::now() + kInterval;
  context.progress = [&](std::optional<double> share) {
    if (share) done = *share;
  };
  context.heartbeat = [&] {
    if (Clock::now() < next) return;
    next = Clock::now() + kInterval;
    const Resting resting;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (progress_) progress_(done.load());
  };
  context.log_level = LogLevel::info;
  context.log = [&](LogLevel level, const std::string& message) {
    if (!log_) return;
    const nb::gil_scoped_acquire gil;
    log_(level == LogLevel::warning, text_of(message));
  };
  const Working working;
  work();
}

void drop_idle_gpus(bool are_usable) {
  if (are_usable) return idle_gpus()->clear();
  idle_gpus() = new std::list<cuda::Context>;
}

}  // namespace gpudist::python
