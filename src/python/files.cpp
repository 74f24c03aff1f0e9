// Checkpoints, model files, atomic writing, and the system's errors as OSError.

#include <nanobind/stl/string.h>

#include "base/long_call.h"
#include "model/checkpoint/checkpoint.h"
#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "model/files/load_model.h"
#include "model/mindir/mindir.h"
#include "python/files.h"
#include "python/module.h"
#include "python/tensor_object.h"
#include "python/values.h"

namespace trivet::python {
namespace {

void translate_file_error(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const model::FileError& error) {
    errno = error.code();
    PyErr_SetFromErrnoWithFilename(PyExc_OSError, error.path().c_str());
  }
}

nb::tuple identify_file(nb::handle path) {
  // In the order of FileFormat.
  constexpr const char* kNames[] = {"ckpt", "mindir", "onnx", "pytorch", "safetensors", "other"};
  const model::FileIdentity found = model::identify(model::InputFile(to_path(path)).contents());
  return nb::make_tuple(kNames[static_cast<size_t>(found.format)], found.description);
}

nb::object to_python(const std::variant<Tensor, std::u32string>& value) {
  if (const auto* tensor = std::get_if<Tensor>(&value)) return wrap(*tensor);
  const auto& text = std::get<std::u32string>(value);
  return checked(PyUnicode_FromKindAndData(PyUnicode_4BYTE_KIND, text.data(), std::ssize(text)));
}

nb::tuple read_checkpoint(nb::handle path, nb::handle wanted, nb::handle device) {
  const auto is_wanted = [&](std::string_view name) {
    return wanted.is_none() || nb::bool_(wanted(nb::str(name.data(), name.size())));
  };
  const auto [entries, checksum] =
      model::read_checkpoint(model::InputFile(to_path(path)), is_wanted, required_device(device));
  nb::dict values;
  for (const auto& [name, value] : entries) values[nb::cast(name)] = to_python(value);
  if (checksum == model::Checksum::kAbsent) return nb::make_tuple(values, nb::none());
  return nb::make_tuple(values, checksum == model::Checksum::kRight);
}

std::variant<Tensor, std::u32string> to_checkpoint_value(const std::string& name,
                                                         nb::handle value) {
  if (is_tensor(value)) return tensor_of(value);
  TRIVET_CHECK_TYPE(nb::isinstance<nb::str>(value),
                    "a checkpoint holds tensors and strings, and '{}' is a {}", name,
                    class_of(value));
  std::u32string text(nb::len(value), 0);
  for (size_t i = 0; i < text.size(); ++i) {
    text[i] = PyUnicode_ReadChar(value.ptr(), static_cast<Py_ssize_t>(i));
  }
  return text;
}

void write_checkpoint(nb::handle path, const nb::dict& values, bool checksum) {
  std::vector<model::CheckpointEntry> entries;
  for (const auto [key, value] : values) {
    TRIVET_CHECK_TYPE(nb::isinstance<nb::str>(key), "a checkpoint's names are strings, got a {}",
                      class_of(key));
    const auto name = nb::cast<std::string>(key);
    entries.push_back({name, to_checkpoint_value(name, value)});
  }
  model::write_checkpoint(entries, to_path(path), {checksum});
}

// Bytes are a file's contents, and anything else is its path.
model::Model load_model(nb::handle source) {
  if (!nb::isinstance<nb::bytes>(source)) return model::load_model(to_path(source));
  const auto contents = nb::borrow<nb::bytes>(source);
  return model::read_model({"the buffer", {contents.c_str(), contents.size()}});
}

void save_mindir(const model::Model& model, nb::handle path, int64_t most_weight_bytes) {
  model::save_mindir(model, to_path(path), most_weight_bytes);
}

nb::object encode_mindir(const model::Model& model) {
  return to_bytes(model::encode_mindir(model));
}

}  // namespace

nb::object to_bytes(const model::WireWriter& message) {
  nb::object bytes = checked(PyBytes_FromStringAndSize(nullptr, message.size()));
  char* next = PyBytes_AS_STRING(bytes.ptr());
  message.write_to([&](std::string_view piece) { next += piece.copy(next, piece.size()); });
  return bytes;
}

std::string to_path(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

void bind_files(nb::module_& module) {
  using model::AtomicFile;

  nb::register_exception_translator(translate_file_error);
  module.def("identify_file", identify_file);
  module.def("read_checkpoint", read_checkpoint, nb::arg(), nb::arg().none(), nb::arg());
  module.def("write_checkpoint", write_checkpoint);
  module.def("load_model", load_model);
  module.def("save_mindir", save_mindir, nb::arg(), nb::arg(),
             nb::arg("most_weight_bytes") = model::kMostMindIrWeightBytes);
  module.def("encode_mindir", encode_mindir);
  module.attr("most_mindir_weight_bytes") = model::kMostMindIrWeightBytes;
  nb::class_<AtomicFile>(module, "AtomicFile")
      .def("__init__",
           [](AtomicFile* self, nb::handle path, bool try_unnamed_draft) {
             const std::string name = to_path(path);
             // Opening a pipe waits for its reader, who may be another thread.
             run_long_call(false, [&] { new (self) AtomicFile(name, try_unnamed_draft); });
           })
      .def("fileno", &AtomicFile::descriptor)
      .def("commit", [](AtomicFile& self) { run_long_call(false, [&] { self.commit(); }); })
      .def("abandon", &AtomicFile::abandon);
}

}  // namespace trivet::python
