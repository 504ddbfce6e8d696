#include "gpudist/cpu/tile_engine.hpp"

#include <algorithm>
#include <functional>
#include <limits>
#include <memory>

namespace gpudist::cpu {
namespace {

using metrics::Fold;
using metrics::kRunColumns;

template <class T>
T identity_of(Fold fold) {
  return fold == Fold::sum ? 0 : -std::numeric_limits<T>::infinity();
}

}  // namespace

template <class T>
TileEngine<T>::TileEngine(const metrics::Plan& plan, InstructionSet set)
    : plan_(plan),
      kernels_(tile_kernels<T>(set)),
      x_(allocate(kTileQueries * kRunColumns)),
      y_(allocate(kRunColumns * kPanelStride)),
      w_(allocate(kRunColumns)),
      results_(allocate(std::ssize(plan.reductions) * kTileQueries * kTileRows)),
      final_(load(plan.result, std::nullopt)) {
  for (const metrics::Reduction& reduction : plan.reductions) {
    terms_.push_back(load(reduction.term, reduction.fold));
  }
}

template <class T>
Index TileEngine<T>::bytes(const metrics::Plan& plan) {
  return (3 + std::ssize(plan.reductions)) * kTileQueries * kTileRows * kBytesOf<T>;
}

template <class T>
T* TileEngine<T>::allocate(Index count) {
  std::vector<T>& block = memory_.emplace_back(count + kWidestVector);
  void* start = block.data();
  std::size_t room = block.size() * sizeof(T);
  return static_cast<T*>(std::align(kWidestVector * sizeof(float), count * sizeof(T), start, room));
}

template <class T>
typename TileEngine<T>::Machine TileEngine<T>::load(const metrics::Tree& tree,
                                                    std::optional<Fold> fold) {
  Machine machine{LaneProgram(tree, std::ssize(plan_.reductions), fold)};
  T* next = allocate(std::ssize(machine.program.slots()) * kPanelStride);
  for (const double value : machine.program.slots()) {
    std::fill_n(next, kTileRows, static_cast<T>(value));
    machine.slots.push_back(next);
    next += kPanelStride;
  }
  return machine;
}

template <class T>
template <class Stored>
void TileEngine<T>::pack(PreparedRows query, PreparedRows train, metrics::Columns columns) {
  const auto values = [&](const std::uint8_t* row) {
    return reinterpret_cast<const Stored*>(row) + columns.first;
  };
  std::copy_n(&plan_.weights[columns.first], columns.count, w_);
  for (Index i = 0; i < query.rows; ++i) {
    std::copy_n(values(query.row(i)), columns.count, x_ + i * kRunColumns);
  }
  for (Index j = 0; j < train.rows; ++j) {
    const Stored* row = values(train.row(j));
    for (Index column = 0; column < columns.count; ++column) {
      y_[column * kPanelStride + j] = static_cast<T>(row[column]);
    }
  }
}

template <class T>
void TileEngine<T>::fold_general(Machine& term, Fold fold, const TileRun<T>& run, T* results) {
  T* total = term.slots[LaneProgram::kTotal];
  for (Index query = 0; query < run.queries; ++query) {
    T* result = results + query * kTileRows;
    // A sum starts afresh in each run, to bound its rounding.
    if (fold == Fold::sum) std::fill_n(total, kTileRows, 0);
    term.slots[LaneProgram::kTotal] = fold == Fold::sum ? total : result;
    for (Index column = 0; column < run.columns; ++column) {
      term.slots[LaneProgram::kX] = x_ + query * kRunColumns + column;
      term.slots[LaneProgram::kY] = y_ + column * kPanelStride;
      term.slots[LaneProgram::kW] = w_ + column;
      kernels_.run_steps(term.program.steps(), term.slots.data(), run.rows);
    }
    if (fold == Fold::sum) std::transform(total, total + run.rows, result, result, std::plus());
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
      const TileRun<T> run{x_, y_, w_, query.rows, train.rows, columns.count};
      if (reduction.form == metrics::Form::general) {
        fold_general(terms_[i], reduction.fold, run, results_of(i));
      } else {
        kernels_.add_form(reduction, run, results_of(i));
      }
    }
  }
}

template <class T>
const T* TileEngine<T>::distances(Index query) {
  for (std::size_t i = 0; i < plan_.reductions.size(); ++i) {
    final_.slots[LaneProgram::kFirstReduction + i] = results_of(i) + query * kTileRows;
  }
  kernels_.run_steps(final_.program.steps(), final_.slots.data(), rows_);
  return final_.slots[final_.program.result()];
}

template class TileEngine<float>;
template class TileEngine<double>;

}  // namespace gpudist::cpu
