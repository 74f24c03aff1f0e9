#include "model/onnx/onnx.h"

#include "fuzz/harness.h"

void trivet::fuzz::parse(const model::InputFile& file) {
  model::checked_text(to_string(model::read_onnx(file)));
}
