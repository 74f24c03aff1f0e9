#include "base/origin.h"

#include "base/error.h"

namespace trivet {
namespace {

SourceHooks source_hooks;

// What passes it on is only the occasion of such an error, as a node is of the flush that it
// causes.
class LocatedError : public Error {
  using Error::Error;
};

Origin origin_by(const SourceLine* (*find)(const void*)) {
  const Activity& activity = thread_activity;
  const SourceLine* line = find != nullptr ? find(activity.frame) : nullptr;
  if (activity.origin == nullptr) return {line, OpScope::current()};
  return line != nullptr ? Origin{line, OpScope::current(), activity.origin->is_backward}
                         : *activity.origin;
}

std::string format_line(const SourceLine& line) {
  const std::string text = source_hooks.text_of(line);
  return fmt::format("  File \"{}\", line {}, in {}{}{}", line.file, line.line, line.function,
                     text.empty() ? "" : "\n    ", text);
}

}  // namespace

constinit thread_local Activity thread_activity;

void set_source_hooks(const SourceHooks& hooks) { source_hooks = hooks; }

Origin current_origin() { return origin_by(source_hooks.find_line); }

Origin current_origin_with_stack() { return origin_by(source_hooks.find_stack); }

OriginScope::OriginScope(const Origin& origin) : origin_(origin), before_(thread_activity) {
  thread_activity.origin = &origin_;
  thread_activity.frame = source_hooks.current_frame();
}

std::string format_stack(const SourceLine& innermost) {
  std::string text = format_line(innermost);
  for (const SourceLine* line = innermost.caller; line != nullptr; line = line->caller) {
    text.insert(0, format_line(*line) + '\n');
  }
  return text;
}

std::string describe(const Origin& origin) {
  std::string text = fmt::format("{}{}", origin.is_backward ? "the backward pass of " : "",
                                 origin.op != nullptr ? origin.op : "a function");
  if (origin.line != nullptr) text += ", called at\n" + format_line(*origin.line);
  return text;
}

void rethrow_with_note(const std::string& note) {
  try {
    throw;
  } catch (const LocatedError&) {
    throw;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    throw LocatedError(error.kind(), fmt::format("{}\n{}", error.what(), note));
  } catch (const std::exception& error) {
    if (source_hooks.add_note != nullptr) source_hooks.add_note(error, note);
    throw;
  }
}

void rethrow_from(const Origin& origin) {
  if (origin.line == nullptr) throw;
  rethrow_with_note("The error comes from " + describe(origin));
}

}  // namespace trivet
