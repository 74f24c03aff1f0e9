#include "python/interpreter.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <vector>

#include "base/long_call.h"
#include "python/module.h"

namespace trivet::python {
namespace {

std::atomic<bool> interpreter_is_alive = true;
PyObject* out_of_memory_error = nullptr;
// From the C half of the `signal` module, so that calling it runs no bytecode, and so no handler.
PyObject* get_signal_handler = nullptr;
PyObject* default_interrupt_handler = nullptr;
constinit thread_local PyThreadState* unlocked_state = nullptr;

[[noreturn]] void park() {
  while (true) pause();
}

// A finalizing interpreter ends any other thread that asks for the GIL, by unwinding its stack.
// That would run destructors without the GIL, or abort. Such a thread waits for the exit instead.
template <class Body>
void parking_at_exit(const Body& body) {
  struct Guard {
    ~Guard() {
      if (!returned) park();
    }
    bool returned = false;
  } guard;
  body();
  guard.returned = true;
}

void release_gil() { unlocked_state = PyEval_SaveThread(); }

void retake_gil() {
  parking_at_exit([] { PyEval_RestoreThread(std::exchange(unlocked_state, nullptr)); });
}

void run_unlocked(FunctionRef<void()> work) {
  if (!interpreter_is_alive) return work();
  release_gil();
  try {
    work();
  } catch (...) {
    retake_gil();
    throw;
  }
  retake_gil();
}

bool interrupt_raises() {
  PyObject* handler = PyObject_CallFunction(get_signal_handler, "i", SIGINT);
  if (handler == nullptr) PyErr_Clear();
  Py_XDECREF(handler);
  return handler == default_interrupt_handler;
}

// A handler of the user's cannot run in the middle of a kernel, so its signal stays pending.
bool take_interrupt() {
  if (!interpreter_is_alive) return false;
  const bool was_unlocked = unlocked_state != nullptr;
  if (was_unlocked) retake_gil();
  const bool interrupted = interrupt_raises() && PyOS_InterruptOccurred() != 0;
  if (was_unlocked) release_gil();
  return interrupted;
}

// For code that may run with or without the GIL. `body` throws nothing.
template <class Body>
void with_gil(const Body& body) {
  parking_at_exit([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    body();
    PyGILState_Release(state);
  });
}

void raise_warning(const std::string& message) {
  std::exception_ptr escalated;
  with_gil([&] {
    const OpScope user_code(nullptr);
    // Unlike PyErr_WarnEx, this takes a path that is not UTF-8.
    if (PyErr_WarnFormat(PyExc_UserWarning, 1, "%s", message.c_str()) != 0) {
      escalated = std::make_exception_ptr(nb::python_error());
    }
  });
  if (escalated) std::rethrow_exception(escalated);
}

PyObject* exception_class(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kValue: return PyExc_ValueError;
    case ErrorKind::kType: return PyExc_TypeError;
    case ErrorKind::kIndex: return PyExc_IndexError;
    case ErrorKind::kAssertion: return PyExc_AssertionError;
    case ErrorKind::kNotImplemented: return PyExc_NotImplementedError;
    case ErrorKind::kOutOfMemory: return out_of_memory_error;
    case ErrorKind::kInterrupted: return PyExc_KeyboardInterrupt;
    default: return PyExc_RuntimeError;
  }
}

// Rethrows what it does not know, as nanobind expects of a translator.
void translate(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) return PyErr_SetNone(PyExc_KeyboardInterrupt);
    PyErr_Format(exception_class(error.kind()), "%s", error.what());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(out_of_memory_error, "out of host memory");
  } catch (const std::length_error&) {
    PyErr_SetString(out_of_memory_error, "out of host memory");
  }
}

void retain_wrapper(void* wrapper) { Py_INCREF(static_cast<PyObject*>(wrapper)); }

void release_wrapper(void* wrapper) {
  if (!interpreter_is_alive.load(std::memory_order_relaxed)) return;
  parking_at_exit([&] { Py_DECREF(static_cast<PyObject*>(wrapper)); });
}

}  // namespace

void set_python_error() noexcept {
  const std::exception_ptr exception = std::current_exception();
  if (!exception) park();  // not an exception, but the end of the thread: see parking_at_exit
  try {
    translate(exception, nullptr);
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

nb::object call_back(nb::handle function, List<PyObject*> arguments) {
  const OpScope user_code(nullptr);
  PyObject* result = nullptr;
  parking_at_exit([&] {
    result = PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr);
  });
  return checked(result);
}

nb::object import_module(const char* name) {
  PyObject* module = nullptr;
  parking_at_exit([&] { module = PyImport_ImportModule(name); });
  return checked(module);
}

void park_threads_that_end_in_bindings() {
  nb::register_exception_translator([](const std::exception_ptr& exception, void* /*payload*/) {
    if (!exception) park();
    std::rethrow_exception(exception);
  });
}

const char* class_of(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

PyTypeObject* make_type(const char* name, size_t size, unsigned flags, List<PyType_Slot> slots,
                        PyTypeObject* base) {
  std::vector<PyType_Slot> terminated(slots.begin(), slots.end());
  terminated.push_back({});
  PyType_Spec spec{name, static_cast<int>(size), 0, flags, terminated.data()};
  nb::object type = checked(PyType_FromSpecWithBases(&spec, as_handle(base).ptr()));
  return reinterpret_cast<PyTypeObject*>(type.release().ptr());
}

HeldObject::~HeldObject() {
  if (interpreter_is_alive) with_gil([this] { Py_XDECREF(object_); });
}

void bind_interpreter(nb::module_& module) {
  nb::set_leak_warnings(false);
  out_of_memory_error = PyErr_NewException("trivet.OutOfMemoryError", PyExc_RuntimeError, nullptr);
  module.attr("OutOfMemoryError") = nb::handle(out_of_memory_error);
  nb::register_exception_translator(translate);

  const nb::module_ signals = nb::module_::import_("_signal");
  get_signal_handler = nb::getattr(signals, "getsignal").release().ptr();
  default_interrupt_handler = nb::getattr(signals, "default_int_handler").release().ptr();

  Py_AtExit([] { interpreter_is_alive = false; });
  RefCounted::set_wrapper_hooks({retain_wrapper, release_wrapper});
  set_host_hooks({run_unlocked, take_interrupt});
  set_warning_handler(raise_warning);
}

}  // namespace trivet::python
