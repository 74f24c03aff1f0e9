// Finds the line that the program is running. Every node of a tape asks, so each code object keeps
// the answers for its instructions, and a search costs a few loads a frame.

#include "python/source_lines.h"

#include <Python.h>
#include <frameobject.h>

#include <map>
#include <set>
#include <string_view>
#include <tuple>
#include <vector>

#include "python/module.h"

#define TRIVET_READS_INTERPRETER_FRAMES (PY_MAJOR_VERSION == 3 && PY_MINOR_VERSION == 11)
#if TRIVET_READS_INTERPRETER_FRAMES
#include <internal/pycore_frame.h>
#endif

namespace trivet::python {
namespace {

// The public functions make an object for each frame that they visit, which takes longer than all
// the rest. The layout behind them changes with each version of Python.
#if TRIVET_READS_INTERPRETER_FRAMES

using Frame = _PyInterpreterFrame;

Frame* innermost_frame(PyThreadState* thread) { return thread->cframe->current_frame; }
Frame* caller_of(Frame* frame) { return frame->previous; }
PyCodeObject* code_of(Frame* frame) { return frame->f_code; }
int instruction_of(Frame* frame) { return _PyInterpreterFrame_LASTI(frame); }

#else

using Frame = PyFrameObject;

// A running frame keeps its object, its caller and its code alive.
template <class Object>
Object* borrowed(Object* reference) {
  Py_XDECREF(reference);
  return reference;
}

Frame* innermost_frame(PyThreadState* thread) { return borrowed(PyThreadState_GetFrame(thread)); }
Frame* caller_of(Frame* frame) { return borrowed(PyFrame_GetBack(frame)); }
PyCodeObject* code_of(Frame* frame) { return borrowed(PyFrame_GetCode(frame)); }
#if PY_VERSION_HEX >= 0x030B0000
int instruction_of(Frame* frame) { return PyFrame_GetLasti(frame) / 2; }
#else
int instruction_of(Frame* frame) { return frame->f_lasti; }
#endif

#endif

#if PY_VERSION_HEX >= 0x030C0000
constexpr auto kRequestCodeSlot = PyUnstable_Eval_RequestCodeExtraIndex;
constexpr auto kGetCodeSlot = PyUnstable_Code_GetExtra;
constexpr auto kSetCodeSlot = PyUnstable_Code_SetExtra;
#else
constexpr auto kRequestCodeSlot = _PyEval_RequestCodeExtraIndex;
constexpr auto kGetCodeSlot = _PyCode_GetExtra;
constexpr auto kSetCodeSlot = _PyCode_SetExtra;
#endif

constexpr int kInstructionBytes = 2;

// It dies with its code object.
struct CodeLines {
  bool is_programs;
  std::vector<const SourceLine*> by_instruction;
};

// Never freed. It grows with the program's text, however often `eval` compiles that.
struct Known {
  std::string package;
  std::set<std::string> names;
  std::map<std::tuple<const char*, const char*, int>, SourceLine> lines;
  std::map<std::pair<const SourceLine*, const SourceLine*>, SourceLine> called_from;
};

Known* known = nullptr;
Py_ssize_t code_slot = -1;

std::string encoded(nb::handle text) {
  const nb::object bytes = nb::steal(PyUnicode_EncodeFSDefault(text.ptr()));
  if (bytes.is_valid()) return PyBytes_AsString(bytes.ptr());
  PyErr_Clear();
  return "?";
}

const char* intern(nb::handle text) { return known->names.insert(encoded(text)).first->c_str(); }

[[gnu::cold]] CodeLines& add_lines_to(PyCodeObject* code) {
  const std::string file = encoded(code->co_filename);
  const bool launches = file == "<frozen runpy>" || file.ends_with("/runpy.py");
  auto* lines = new CodeLines{!file.starts_with(known->package) && !launches, {}};
  if (kSetCodeSlot(reinterpret_cast<PyObject*>(code), code_slot, lines) != 0) {
    delete lines;
    throw std::bad_alloc();
  }
  return *lines;
}

[[gnu::cold]] const SourceLine* look_up(PyCodeObject* code, int instruction) {
  const char* file = intern(code->co_filename);
  const char* function = intern(code->co_name);
  const int line = PyCode_Addr2Line(code, instruction * kInstructionBytes);
  return &known->lines.try_emplace({file, function, line}, SourceLine{file, function, line})
              .first->second;
}

// Null for a frame of Trivet's own.
const SourceLine* line_of(Frame* frame) {
  PyCodeObject* code = code_of(frame);
  void* slot = nullptr;
  kGetCodeSlot(reinterpret_cast<PyObject*>(code), code_slot, &slot);
  CodeLines& lines = slot != nullptr ? *static_cast<CodeLines*>(slot) : add_lines_to(code);
  const int instruction = lines.is_programs ? instruction_of(frame) : -1;
  if (instruction < 0) return nullptr;
  if (instruction >= std::ssize(lines.by_instruction)) lines.by_instruction.resize(instruction + 1);
  const SourceLine*& line = lines.by_instruction[instruction];
  if (line == nullptr) line = look_up(code, instruction);
  return line;
}

Frame* running_frame() {
  PyThreadState* thread = _PyThreadState_UncheckedGet();  // null once the interpreter has gone
  return thread != nullptr ? innermost_frame(thread) : nullptr;
}

const SourceLine* find_line(const void* outer) {
  for (Frame* at = running_frame(); at != nullptr && at != outer; at = caller_of(at)) {
    if (const SourceLine* line = line_of(at)) return line;
  }
  return nullptr;
}

const SourceLine* find_stack(const void* outer) {
  if (find_line(outer) == nullptr) return nullptr;
  std::vector<const SourceLine*> lines;
  for (Frame* at = running_frame(); at != nullptr; at = caller_of(at)) {
    if (const SourceLine* line = line_of(at)) lines.push_back(line);
  }
  const SourceLine* stack = nullptr;
  for (auto at = lines.rbegin(); at != lines.rend(); ++at) {
    const SourceLine called{(*at)->file, (*at)->function, (*at)->line, stack};
    stack = &known->called_from.try_emplace({*at, stack}, called).first->second;
  }
  return stack;
}

// These two serve an error that is on its way, which one of their own must not replace.

std::string text_of(const SourceLine& line) {
  if (Py_IsInitialized() == 0 || PyGILState_Check() == 0) return {};
  try {
    const nb::object file = checked(PyUnicode_DecodeFSDefault(line.file));
    const nb::object text = import_module("linecache").attr("getline")(file, line.line);
    return encoded(text.attr("strip")());
  } catch (const nb::python_error&) {
    return {};
  }
}

// Before Python 3.11 a traceback leaves notes out, and there is no `add_note`.
void add_note(const std::exception& error, const std::string& note) {
  const auto* raised = dynamic_cast<const nb::python_error*>(&error);
  if (raised == nullptr || !raised->matches(PyExc_Exception)) return;
  try {
    nb::list notes(nb::getattr(raised->value(), "__notes__", nb::list()));
    notes.append(checked(PyUnicode_DecodeFSDefault(note.c_str())));
    raised->value().attr("__notes__") = notes;
  } catch (const nb::python_error&) {  // NOLINT(bugprone-empty-catch): as for a frozen exception
  }
}

}  // namespace

bool is_whole_stack(const SourceLine* line) {
  return line != &known->lines.at({line->file, line->function, line->line});
}

void bind_source_lines(nb::module_& /*module*/) {
  const std::string path = encoded(nb::module_::import_("trivet").attr("__path__")[0]);
  known = new Known{path + '/'};
  code_slot = kRequestCodeSlot([](void* lines) { delete static_cast<CodeLines*>(lines); });
  if (code_slot < 0) return;  // other extensions have taken all 255, so errors name no line
  set_source_hooks({[] { return static_cast<const void*>(running_frame()); }, find_line, find_stack,
                    text_of, add_note});
}

}  // namespace trivet::python
