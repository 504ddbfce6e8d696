#include "neighbours/cpu/tile_engine.hpp"

#include <algorithm>
#include <limits>

#include "metrics/norm.hpp"

namespace gpudist::cpu {
namespace {

using metrics::Fold;
using metrics::kRunColumns;

template <class T>
T identity_of(Fold fold) {
  return fold == Fold::sum ? 0 : -std::numeric_limits<T>::infinity();
}

LaneProgram term_program(const metrics::Reduction& reduction) {
  return {reduction.term, 0, reduction.fold};
}

LaneProgram final_program(const metrics::Plan& plan) {
  return {plan.result, std::ssize(plan.reductions), std::nullopt};
}

}  // namespace

template <class T>
TileEngine<T>::TileEngine(const metrics::Plan& plan, InstructionSet set)
    : plan_(plan),
      kernels_(tile_kernels<T>(set)),
      x_(kTileQueries * kRunColumns + kernels_.group),
      y_(kRunColumns * kPanelStride),
      w_(kRunColumns + kernels_.group),
      results_(std::ssize(plan.reductions) * kTileQueries * kTileRows),
      final_(final_program(plan), 1, kernels_) {
  for (const metrics::Reduction& reduction : plan.reductions) {
    terms_.emplace_back(term_program(reduction), reduction.columns.count, kernels_);
  }
}

template <class T>
Index TileEngine<T>::bytes(const metrics::Plan& plan) {
  Index buffers = final_program(plan).buffers();
  for (const metrics::Reduction& reduction : plan.reductions) {
    buffers += term_program(reduction).buffers();
  }
  return (3 + std::ssize(plan.reductions)) * kTileQueries * kTileRows * kBytesOf<T> +
         buffers * LaneMachine<T>::kBufferBytes;
}

template <class T>
template <class Stored>
void TileEngine<T>::pack(PreparedRows query, PreparedRows train, metrics::Columns columns) {
  const auto values = [&](const std::uint8_t* row) {
    return reinterpret_cast<const Stored*>(row) + columns.first;
  };
  // Rows of one run of columns keep their queries from one tile to the next.
  if (const PackedQueries wanted{query.row(0), query.rows, columns}; wanted != packed_queries_) {
    packed_queries_ = wanted;
    std::copy_n(&plan_.weights[columns.first], columns.count, w_.data());
    for (Index i = 0; i < query.rows; ++i) {
      std::copy_n(values(query.row(i)), columns.count, x_.data() + i * kRunColumns);
    }
  }
  // Eight rows at a time fill whole cache lines. The last row stands in for missing ones.
  constexpr int kBand = 8;
  for (Index first = 0; first < train.rows; first += kBand) {
    std::array<const Stored*, kBand> rows{};
    for (int j = 0; j < kBand; ++j)
      rows[j] = values(train.row(std::min(first + j, train.rows - 1)));
    T* line = y_.data() + first;
    for (Index column = 0; column < columns.count; ++column, line += kPanelStride) {
      for (int j = 0; j < kBand; ++j) line[j] = static_cast<T>(rows[j][column]);
    }
  }
}

template <class T>
template <class Stored>
void TileEngine<T>::take_roots(PreparedRows query, PreparedRows train, std::size_t index) {
  const metrics::Reduction& reduction = plan_.reductions[index];
  const metrics::Columns columns = reduction.columns;
  const double* w = reduction.weighted ? &plan_.weights[columns.first] : nullptr;
  const auto values = [&](const std::uint8_t* row) {
    return metrics::Strided<Stored>{reinterpret_cast<const Stored*>(row) + columns.first};
  };
  for (Index i = 0; i < query.rows; ++i) {
    T* sums = results_of(index) + i * kTileRows;
    for (Index j = 0; j < train.rows; ++j) {
      sums[j] = static_cast<T>(metrics::norm_from_sum(
          sums[j], *reduction.norm, values(query.row(i)), values(train.row(j)), w, columns.count));
    }
  }
}

template <class T>
void TileEngine<T>::reduce(PreparedRows query, PreparedRows train) {
  rows_ = train.rows;
  metrics::Columns packed;
  for (std::size_t i = 0; i < plan_.reductions.size(); ++i) {
    const metrics::Reduction& reduction = plan_.reductions[i];
    std::fill_n(results_of(i), query.rows * kTileRows, identity_of<T>(reduction.fold));
    const Index end = reduction.columns.first + reduction.columns.count;
    for (Index first = reduction.columns.first; first < end; first += kRunColumns) {
      const metrics::Columns columns{first, std::min(kRunColumns, end - first)};
      if (columns != packed) {
        plan_.type == ScalarType::float32 ? pack<float>(query, train, columns)
                                          : pack<double>(query, train, columns);
        packed = columns;
      }
      const TileRun<T> run{x_.data(), y_.data(), w_.data(), query.rows, train.rows, columns.count};
      if (reduction.form == metrics::Form::general) {
        terms_[i].fold(run, results_of(i));
      } else {
        kernels_.add_form(reduction, run, results_of(i));
      }
    }
    if (!reduction.norm) continue;
    plan_.type == ScalarType::float32 ? take_roots<float>(query, train, i)
                                      : take_roots<double>(query, train, i);
  }
}

template <class T>
const T* TileEngine<T>::distances(Index query) {
  return final_.combine(results_.data() + query * kTileRows, kTileQueries * kTileRows, rows_);
}

template class TileEngine<float>;
template class TileEngine<double>;

}  // namespace gpudist::cpu
