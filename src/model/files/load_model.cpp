#include "model/files/load_model.h"

#include "model/mindir/mindir.h"
#include "model/onnx/onnx.h"

namespace trivet::model {

Model read_model(const InputFile& file) {
  const auto [format, description] = identify(file.contents());
  if (format == FileFormat::kMindIr) return read_mindir(file);
  if (format == FileFormat::kOnnx) return read_onnx(file);
  const char* remedy = "";
  if (format == FileFormat::kPyTorch) remedy = ". Trivet reads no TorchScript: export it as ONNX";
  if (format == FileFormat::kCheckpoint || format == FileFormat::kSafetensors) {
    remedy = ", which holds only weights";
  }
  fail(ErrorKind::kRuntime, "{} is not a MindIR or an ONNX model: it is {}{}", file.name(),
       description, remedy);
}

}  // namespace trivet::model
