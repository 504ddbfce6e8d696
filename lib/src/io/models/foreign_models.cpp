#include "io/models/model.hpp"

#include "io/files/input_file.hpp"

namespace gpudist::io {
namespace {

std::string from_pytorch(std::string_view weights_only) {
  return concat(
      "import sys, torch, safetensors.torch as s; d = torch.load(sys.argv[1], 'cpu', weights_only=",
      weights_only, "); d = d.state_dict() if hasattr(d, 'state_dict') else d; ",
      "d = d.get('state_dict', d.get('model_state_dict', d.get('model', d))); ",
      "s.save_file({k: v.contiguous().clone() for k, v in d.items() if torch.is_tensor(v)}, ",
      "sys.argv[2])");
}

constexpr std::string_view kFromOnnx =
    "import sys, onnx, safetensors.numpy as s; s.save_file({t.name: onnx.numpy_helper.to_array(t) "
    "for t in onnx.load(sys.argv[1]).graph.initializer}, sys.argv[2])";
constexpr std::string_view kFromGguf =
    "import sys, gguf, safetensors.numpy as s; s.save_file({t.name: gguf.dequantize(t.data, "
    "t.tensor_type) for t in gguf.GGUFReader(sys.argv[1]).tensors}, sys.argv[2])";

}  // namespace

std::optional<std::string> conversion_advice(const InputFile& file) {
  if (file.kind != FileKind::other) return std::nullopt;
  const std::string head = file.bytes(0, kKiB);
  const std::string_view member = first_zip_member(head);
  const std::string name = shell_word(file.name);
  const auto convert = [&](std::string_view format, std::string_view program,
                           std::string_view condition = "") {
    return concat(file.name, " is ", format, "; ", condition,
                  "convert it to safetensors with: python -c \"", program, "\" ", name, " ",
                  shell_word(file.name + ".safetensors"));
  };
  if (member.ends_with("/data.pkl")) return convert("a PyTorch checkpoint", from_pytorch("True"));
  // Before PyTorch 1.6, a checkpoint was a pickle that starts with this number.
  if (head.starts_with("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46")) {
    return convert("an old PyTorch checkpoint, which can run code when loaded",
                   from_pytorch("False"), "if you trust it, ");
  }
  if (head.starts_with("GGUF")) return convert("a GGUF model", kFromGguf);
  // ONNX has no signature, but its first field is a version.
  if (head[0] == '\x08' && lower_case(file.name).ends_with(".onnx"))
    return convert("an ONNX model", kFromOnnx);
  if (member != "metadata.json" && (member.empty() || !file.name.ends_with(".keras")))
    return std::nullopt;
  const std::string folder = file.name + ".unzipped";
  return concat(file.name, " is a Keras archive; Keras's load_weights() takes a changed copy of ",
                folder, "/model.weights.h5, which you get with: unzip ", name, " -d ",
                shell_word(folder));
}

}  // namespace gpudist::io
