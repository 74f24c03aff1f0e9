// Atomic writing, and the system's errors as OSError.

#include <nanobind/stl/string.h>

#include "base/long_call.h"
#include "model/files/atomic_file.h"
#include "model/files/file_error.h"
#include "python/files.h"
#include "python/module.h"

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

}  // namespace

std::string to_path(nb::handle path) {
  PyObject* encoded = nullptr;
  if (PyUnicode_FSConverter(path.ptr(), static_cast<void*>(&encoded)) == 0)
    throw nb::python_error();
  return nb::steal<nb::bytes>(encoded).c_str();
}

void bind_files(nb::module_& module) {
  using model::AtomicFile;

  nb::register_exception_translator(translate_file_error);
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
