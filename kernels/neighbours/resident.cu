#include "kernels/neighbours/resident.hpp"

#include "kernels/runtime/context_state.hpp"
#include "metrics/measure.hpp"

namespace gpudist::cuda {
namespace {

using metrics::Preparation;

constexpr int kThreads = 256;
constexpr int kPreparedRows = 64;

struct Resident {
  Buffer lists, weights, tally;
};

__device__ Index thread_number() { return Index{blockIdx.x} * blockDim.x + threadIdx.x; }

/// A row's values are (value - origin - mean) * sqrt(weight) / largest / length.
struct Scaling {
  double origin, mean, largest, length;

  __device__ double weighted(double value, double weight) const {
    const double centred = unfused_sum(unfused_sum(value, -origin), -mean);
    return weight == 1 ? centred : unfused_product(centred, sqrt(weight));
  }
};

struct Preparing {
  Preparation preparation;
  Index rows, columns, heaviest;
  const double* weights;
};

/// The host adds a row up in order, so one thread does here.
template <class Stored>
__device__ Scaling scaling_of(const Preparing& job, const Stored* row) {
  Scaling found{};
  const auto at = [&](Index i) {
    return found.weighted(static_cast<double>(row[i]), job.weights[i]);
  };
  if (job.preparation == Preparation::centred) {
    found.origin = static_cast<double>(row[job.heaviest]);
    double sum = 0;
    double total = 0;
    for (Index i = 0; i < job.columns; ++i) {
      sum = unfused_sum(
          sum, unfused_product(static_cast<double>(row[i]) - found.origin, job.weights[i]));
      total += job.weights[i];
    }
    found.mean = sum / total;
  }
  for (Index i = 0; i < job.columns; ++i) found.largest = fmax(found.largest, fabs(at(i)));
  for (Index i = 0; i < job.columns; ++i) {
    const double value = at(i) / found.largest;
    found.length = unfused_sum(found.length, unfused_product(value, value));
  }
  found.length = sqrt(found.length);
  return found;
}

/// A block takes as many rows as it has threads.
template <class Stored, class Prepared>
__global__ void prepare_rows(Preparing job, const Stored* stored, Prepared* prepared) {
  __shared__ Scaling scalings[kPreparedRows];
  const bool is_scaled = job.preparation != Preparation::none;
  if (is_scaled && thread_number() < job.rows)
    scalings[threadIdx.x] = scaling_of(job, stored + thread_number() * job.columns);
  __syncthreads();
  const Index first = Index{blockIdx.x} * kPreparedRows;
  for (int row = 0; row < kPreparedRows && first + row < job.rows; ++row) {
    const Scaling& own = scalings[row];
    for (Index i = threadIdx.x; i < job.columns; i += kPreparedRows) {
      const Index at = (first + row) * job.columns + i;
      const auto value = static_cast<double>(stored[at]);
      prepared[at] = static_cast<Prepared>(
          is_scaled ? own.weighted(value, job.weights[i]) / own.largest / own.length : value);
    }
  }
}

__global__ void clear_lists(Neighbour* lists, Index places) {
  if (thread_number() < places) lists[thread_number()] = {};
}

__global__ void split_lists(MatrixView<const Neighbour> lists, ListColumns out,
                            unsigned long long* first_nan) {
  const Index at = thread_number();
  if (at >= lists.rows * out.k) return;
  const Neighbour* list = lists.row(at / out.k);
  const Index rank = at % out.k;
  Index place = rank;
  // A query is nearly always the first in its own list.
  for (Index i = 0; out.first_self >= 0 && i <= rank && i < lists.columns && place == rank; ++i)
    place += list[i].index == out.first_self + at / out.k ? 1 : 0;
  const Neighbour found = place < lists.columns ? list[place] : Neighbour{};
  out.index[at] = found.index;
  if (out.type == ScalarType::float32) {
    static_cast<float*>(out.distance)[at] = static_cast<float>(found.distance);
  } else {
    static_cast<double*>(out.distance)[at] = found.distance;
  }
  if (isnan(found.distance)) atomicMin(first_nan, at);
}

template <class Value>
__global__ void split_matches(const TwoNearestBy<Value>* nearest, Index queries,
                              MatchColumns<Value> out, unsigned long long* matches) {
  const Index query = thread_number();
  Index match = -1;
  if (query < queries) {
    const TwoNearestBy<Value> found = nearest[query];
    out.match[query] = match = out.rule.choose(found, out.query_rows, out.train_rows);
    for (int rank = 0; rank < 2; ++rank) {
      out.index[2 * query + rank] = found.index[rank];
      out.distance[2 * query + rank] = reported(found, rank);
    }
  }
  const int count = __syncthreads_count(match >= 0);
  if (threadIdx.x == 0) atomicAdd(matches, count);
}

/// Gives `launch` a number that has `byte` in each of its bytes, and waits for what it becomes.
template <class Launch>
Index tallied(const Context& context, int byte, Launch launch) {
  const auto state = context.activate();
  auto* tally = state->keep<Resident>().tally.reserve<unsigned long long>(1);
  state->stream.fill_bytes(tally, byte, 1);
  launch(tally, state->stream.get());
  check_launch();
  unsigned long long found = 0;
  state->stream.copy(&found, tally, 1);
  state->stream.wait();
  return static_cast<Index>(found);
}

}  // namespace

bool can_prepare(const metrics::Plan& plan) {
  const Preparation preparation = plan.segments[0].preparation;
  return plan.segments.size() == 1 && plan.segments[0].stored.count == plan.stored_columns &&
         (preparation == Preparation::none || preparation == Preparation::unit_length ||
          preparation == Preparation::centred);
}

void prepare(const Context& context, const metrics::Plan& plan, const void* stored, Index rows,
             void* prepared) {
  const auto state = context.activate();
  const Preparing job{
      plan.segments[0].preparation, rows, plan.columns,
      std::max_element(plan.weights.begin(), plan.weights.end()) - plan.weights.begin(),
      state->stream.on_device(plan.weights.data(), plan.columns, state->keep<Resident>().weights)};
  with_element_type(plan.stored_type, [&]<class Stored>(Stored) {
    const auto launch = [&](auto* out) {
      prepare_rows<<<divide_up(rows, kPreparedRows), kPreparedRows, 0, state->stream.get()>>>(
          job, static_cast<const Stored*>(stored), out);
    };
    plan.type == ScalarType::float32 ? launch(static_cast<float*>(prepared))
                                     : launch(static_cast<double*>(prepared));
  });
  check_launch();
  state->stream.wait();
}

Neighbour* empty_lists(const Context& context, Index places) {
  const auto state = context.activate();
  auto* lists = state->keep<Resident>().lists.reserve<Neighbour>(places);
  clear_lists<<<divide_up(places, kThreads), kThreads, 0, state->stream.get()>>>(lists, places);
  check_launch();
  return lists;
}

void* empty_two_nearest(const Context& context, Index bytes) {
  const auto state = context.activate();
  auto* lists = state->keep<Resident>().lists.reserve<std::uint8_t>(bytes);
  state->stream.fill_bytes(lists, 0xFF, bytes);
  return lists;
}

std::optional<Index> store_lists(const Context& context, MatrixView<const Neighbour> lists,
                                 const ListColumns& out) {
  const Index first_nan = tallied(context, 0xFF, [&](auto* tally, cudaStream_t stream) {
    split_lists<<<divide_up(lists.rows * out.k, kThreads), kThreads, 0, stream>>>(lists, out,
                                                                                  tally);
  });
  return first_nan < 0 ? std::nullopt : std::optional(first_nan);
}

template <class Value>
Index store_matches(const Context& context, const TwoNearestBy<Value>* nearest, Index queries,
                    const MatchColumns<Value>& out) {
  return tallied(context, 0, [&](auto* tally, cudaStream_t stream) {
    split_matches<<<divide_up(queries, kThreads), kThreads, 0, stream>>>(nearest, queries, out,
                                                                         tally);
  });
}

template Index store_matches(const Context&, const TwoNearest*, Index,
                             const MatchColumns<std::int32_t>&);
template Index store_matches(const Context&, const TwoMeasured*, Index,
                             const MatchColumns<double>&);

}  // namespace gpudist::cuda
