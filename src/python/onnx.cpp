// Writing ONNX files. They are read like any other model.

#include "model/onnx/onnx.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include "python/files.h"
#include "python/module.h"

namespace trivet::python {

void bind_onnx(nb::module_& module) {
  using model::Model;
  using model::OnnxOptions;

  nb::class_<OnnxOptions>(module, "OnnxOptions")
      .def(nb::init<>())
      .def_ro_static("oldest_opset", &OnnxOptions::kOldestOpset)
      .def_rw("opset", &OnnxOptions::opset)
      .def_rw("stores_weights", &OnnxOptions::stores_weights)
      .def_rw("lists_weights_as_inputs", &OnnxOptions::lists_weights_as_inputs)
      .def_rw("output_dim_names", &OnnxOptions::output_dim_names);
  module.def(
      "save_onnx",
      [](const Model& model, nb::handle path, const OnnxOptions& options, bool external_data) {
        model::save_onnx(model, to_path(path), options, external_data);
      },
      nb::arg(), nb::arg(), nb::arg() = OnnxOptions(), nb::arg() = false);
  module.def(
      "encode_onnx",
      [](const Model& model, const OnnxOptions& options) {
        return to_bytes(model::encode_onnx(model, options));
      },
      nb::arg(), nb::arg() = OnnxOptions());
}

}  // namespace trivet::python
