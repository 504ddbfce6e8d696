#include "arrays.hpp"

#include <nanobind/ndarray.h>

#include <algorithm>

namespace gpudist::python {
namespace {

nb::dlpack::dtype dtype_of(ScalarType type) {
  using enum nb::dlpack::dtype_code;
  // In the order of ScalarType.
  constexpr std::array kCodes{Bool, Int,  UInt,  Int,   UInt,  Int,   UInt,
                              Int,  UInt, Float, Float, Float, Bfloat};
  return {static_cast<std::uint8_t>(kCodes.at(static_cast<std::size_t>(type))),
          static_cast<std::uint8_t>(8 * bytes_of(type)), 1};
}

Array array_of(std::string name, nb::handle value) {
  using Dense = nb::ndarray<nb::ro, nb::c_contig>;
  const auto dense = std::make_shared<Dense>();
  auto type = ScalarType::boolean;
  const bool is_dense = nb::try_cast(value, *dense, false);
  while (is_dense && type < ScalarType::bfloat16 && dtype_of(type) != dense->dtype())
    type = static_cast<ScalarType>(static_cast<int>(type) + 1);
  if (!is_dense || dtype_of(type) != dense->dtype())
    throw InputError(name, " is not a dense array of integers, floats or booleans");
  const int place = dense->device_type();
  return {std::move(name),
          type,
          {dense->shape_ptr(), dense->shape_ptr() + dense->ndim()},
          dense->data(),
          place == nb::device::cuda::value || place == nb::device::cuda_managed::value,
          dense};
}

/// NumPy has no bfloat16, so that comes as its bits.
nb::object to_numpy(const Array& array) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(array.owner),
                          [](void* held) noexcept { delete static_cast<Owner*>(held); });
  const std::vector<std::size_t> shape(array.shape.begin(), array.shape.end());
  static double nothing = 0;
  return nb::cast(nb::ndarray<nb::numpy>(
      array.data != nullptr ? const_cast<void*>(array.data) : &nothing, shape.size(), shape.data(),
      owner, nullptr,
      dtype_of(array.type == ScalarType::bfloat16 ? ScalarType::uint16 : array.type)));
}

}  // namespace

nb::str text_of(const std::string& bytes) {
  return nb::steal<nb::str>(PyUnicode_DecodeFSDefaultAndSize(bytes.data(), std::ssize(bytes)));
}

std::string bytes_of_text(nb::handle text) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(text.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

Source source_of(nb::handle value) {
  if (!nb::isinstance<nb::tuple>(value)) return Source::parse(bytes_of_text(value));
  Source source;
  for (const nb::handle entry : value[0])
    source.arrays.push_back(array_of(bytes_of_text(entry[0]), entry[1]));
  source.unit = bytes_of_text(value[1]);
  return source;
}

nb::tuple unpacked(const Result& result) {
  const nb::dict datasets;
  for (const Array& array : result.datasets) {
    if (!array.is_on_device) datasets[text_of(array.name)] = to_numpy(array);
  }
  const nb::dict attributes;
  for (const auto& [name, value] : result.attributes) {
    if (name.starts_with("shard_")) continue;
    const auto* text = std::get_if<std::string>(&value);
    const auto* whole = std::get_if<Index>(&value);
    attributes[name.c_str()] = text != nullptr    ? text_of(*text)
                               : whole != nullptr ? nb::cast(*whole)
                                                  : nb::cast(std::get<double>(value));
  }
  nb::list names;
  for (const std::string& name : result.names) names.append(text_of(name));
  const Timings& t = result.timings;
  return nb::make_tuple(datasets, attributes, names,
                        nb::make_tuple(t.device.c_str(), t.kernel.c_str(), t.read, t.setup,
                                       t.upload, t.compute, t.download, t.write, t.total),
                        text_of(result.summary));
}

}  // namespace gpudist::python
