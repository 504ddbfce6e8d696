#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "io/models/model_writer.hpp"
#include "lasso/selection.hpp"

namespace gpudist {

/// What is found for a tensor's groups.
struct GroupResults {
  std::span<double> norms;
  std::vector<std::uint8_t> mask;  ///< empty without `prune`
  std::span<const Index> labels;   ///< empty unless a file of labels names the groups
  double penalty = 0;
  Index zero_elements = 0;  ///< counted for `report` only
};

/// Sends each result of `lasso` where the options say.
class LassoOutput {
 public:
  /// Opens every output. Refuses a result that would have nowhere to go.
  LassoOutput(const LassoOptions& options, const io::Model& model,
              const std::vector<Chosen>& chosen, Run& run);

  void write_groups(const io::Tensor& tensor, const GroupResults& results);
  /// Rows of whichever matrices `tile` has.
  void write_rows(const io::Tensor& tensor, Index first_row, Index rows, const LassoResult& tile);
  /// In the new model, zeroes what goes with the outputs that are `silent`.
  void silence(const std::vector<io::Companion>& companions, const std::vector<bool>& silent);
  /// The biases and parameters of normalisations that silence() has changed.
  Index silenced() const { return silenced_; }
  /// Publishes all but the job's own output.
  void commit(double total_penalty);

 private:
  enum class Table { norms, matrix, report };

  Table choose_table(const std::vector<Chosen>& chosen) const;
  void open_model(const std::vector<Chosen>& chosen);
  void write_matrix(const io::Tensor& tensor, const char* result, ScalarType type, Index first_row,
                    std::span<const std::byte> bytes);
  std::string dataset(const io::Tensor& tensor, const std::string& result) const;
  void store_penalty(const std::string& name, double penalty);

  const LassoOptions& options_;
  const io::Model& model_;
  Run& run_;
  Table table_ = Table::norms;           ///< what CSV output holds
  std::optional<io::CsvWriter> report_;  ///< beside an HDF5 result
  std::optional<io::ModelWriter> new_model_;
  std::map<std::string, std::vector<std::byte>> pending_;  ///< by result: less than a stored row
  Index silenced_ = 0;
};

/// The unsigned integer of a float type's size.
template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 2, std::uint16_t,
                                  std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

/// Reorders the norms.
void write_report_row(const io::Tensor& tensor, const GroupResults& results, double zero_below,
                      io::CsvWriter& csv);

/// How many of `count` values are 0, or of a magnitude under `zero_below`.
Index count_zeros(ScalarType type, const void* values, Index count, double zero_below);

}  // namespace gpudist
