"""Writes a family's header and the definitions that its source file includes."""

from opgen.declarations import TYPES, Declaration, Parameter, split_list

BANNER = "// Generated from the declarations in src/ops/{}.cpp.\n"
LITERALS = {
    "None": "{}",
    "True": "true",
    "False": "false",
    "inf": "std::numeric_limits<double>::infinity()",
    "contiguous_format": "MemoryFormat::kContiguous",
    "preserve_format": "MemoryFormat::kPreserve",
}


def uses_std_optional(parameter: Parameter) -> bool:
    return parameter.optional and not parameter.type.nullable


def view_type(parameter: Parameter) -> str:
    return parameter.type.parameter.removeprefix("const ").removesuffix("&")


def parameter_type(parameter: Parameter) -> str:
    if uses_std_optional(parameter):
        return f"const std::optional<{view_type(parameter)}>&"
    return parameter.type.parameter


def default_value(parameter: Parameter) -> str:
    text = parameter.default or ""
    if text.startswith("["):
        return "{" + ", ".join(split_list(text[1:-1])) + "}"
    if parameter.repeat and not parameter.optional:
        return "{" + ", ".join([text] * parameter.repeat) + "}"
    return LITERALS.get(text, text.replace("'", '"'))


def parameter_list(op: Declaration, with_defaults: bool = False, attribute: str = "") -> str:
    items: list[str] = []
    for parameter in reversed(op.parameters):
        with_defaults = with_defaults and parameter.default is not None
        default = f" = {default_value(parameter)}" if with_defaults else ""
        items.insert(0, f"{attribute}{parameter_type(parameter)} {parameter.name}{default}")
    return ", ".join(items)


def result_type(op: Declaration) -> str:
    if op.tuple_items:
        return f"std::array<Tensor, {len(op.tuple_items)}>"
    return "void" if op.result == "()" else TYPES[op.result].value


def header(family: str, ops: list[Declaration]) -> str:
    lines = [BANNER.format(family) + "#pragma once", '#include "ops/support/op.h"']
    lines.append("namespace trivet {")
    for form in (form for op in ops for form in op.forms()):
        lines.append(f"// {form.signature}")
        lines.append(f"{result_type(form)} {form.id}({parameter_list(form, with_defaults=True)});")
    return "\n".join([*lines, "}  // namespace trivet", ""])


def body_call(op: Declaration, in_place: bool) -> str:
    names = [parameter.name for parameter in op.parameters]
    if op.pointwise:
        return f"{op.id}_body({', '.join(names)}).evaluate{'_in_place' * in_place}()"
    if in_place:
        arguments = ", ".join([f"input_before_overwrite({names[0]})", *names[1:]])
        return f"overwrite({names[0]}, {op.id}_body({arguments}))"
    call = f"{op.id}_body({', '.join(names)})"
    options = [p.name for p in op.parameters if p.type is TYPES["TensorOptions"]]
    return f"apply_requires_grad({call}, {options[0]})" if options else call


def unboxed(parameter: Parameter, index: int) -> str:
    box, stored = f"arguments[{index}]", parameter.type.value
    value = f"unbox_either({box})" if stored == "TensorOrScalar" else f"unbox<{stored}>({box})"
    if parameter.default is None and not parameter.optional:
        return value
    wanted = view_type(parameter)
    if uses_std_optional(parameter):
        return f"is_absent({box}) ? std::nullopt : std::optional<{wanted}>({value})"
    default = "{}" if parameter.optional else default_value(parameter)
    fallback = wanted + (default if default.startswith("{") else f"({default})")
    return f"is_absent({box}) ? {fallback} : {wanted}({value})"


def boxed_function(op: Declaration) -> str:
    call = f"{op.id}({', '.join(unboxed(p, i) for i, p in enumerate(op.parameters))})"
    if op.result == "()":
        statement = f"{call}; return {{}};"
    else:
        statement = f"return box_tuple({call});" if op.tuple_items else f"return {call};"
    return f"Boxed {op.id}_boxed([[maybe_unused]] Boxed* arguments) {{ {statement} }}"


def table(element: str, name: str, rows: list[str]) -> str:
    return f"const std::array<{element}, {len(rows)}> {name}{{{{{', '.join(rows)}}}}};"


def registration(op: Declaration) -> tuple[list[str], str]:
    """The tables that describe an op, and its row in the registry."""
    parameters = [
        f'{{"{p.name}", BoxType::{p.type.box}, {p.optional:d}, {p.default is not None:d}, '
        f"{p.keyword_only:d}, {p.repeat}}}"
        for p in op.parameters
    ]
    tables = [
        table("Parameter", f"{op.id}_parameters", parameters),
        table("const char*", f"{op.id}_results", [f'"{name}"' for name in op.result_names]),
        table("const char*", f"{op.id}_aliases", [f'"{alias}"' for alias in op.aliases]),
    ]
    result = "kTuple" if op.tuple_items else "kNone" if op.result == "()" else TYPES[op.result].box
    places = " | ".join(f"k{place.title()}" for place in op.places) or "0"
    casts = ", ".join(f"Cast::k{cast.title()}" for cast in op.casts)
    row = (
        f'{{"{op.name}", "{op.signature}", {op.id}_parameters, BoxType::{result}, '
        f"{op.id}_results, {places}, {op.id}_aliases, {casts}, {op.id}_boxed}}"
    )
    return tables, row


def entry_point(op: Declaration, row: int, call: str) -> str:
    arguments = ", ".join(parameter.name for parameter in op.parameters)
    return f"""{result_type(op)} {op.id}({parameter_list(op)}) {{
  const OpScope op_scope("{op.name}");
  if (is_intercepted() && enters_interceptors()) {{
    return intercept<{result_type(op)}>(kOps[{row}], {{{arguments}}});
  }}
  return {call};
}}"""


def definitions(family: str, ops: list[Declaration]) -> str:
    lines = [BANNER.format(family) + f'#include "ops/{family}.h"']
    lines.append('#include "ops/support/intercept.h"')
    if any(op.pointwise for op in ops):
        lines.append('#include "ops/support/pointwise.h"')
    lines.append("namespace trivet {")
    count = sum(len(op.forms()) for op in ops)
    lines.append(f"namespace {{ extern const std::array<Op, {count}> kOps; }}")
    private: list[str] = []
    rows: list[str] = []
    for op in ops:
        returns = "Pointwise" if op.pointwise else result_type(op)
        # Some of PyTorch's parameters, such as non_blocking, ask for nothing here.
        head = f"static {returns} {op.id}_body({parameter_list(op, attribute='[[maybe_unused]] ')})"
        lines += [f"#define TRIVET_HEAD_{op.id} {head}", f"{head};"]
        for form in op.forms():
            lines.append(entry_point(form, len(rows), body_call(op, in_place=form is not op)))
            tables, row = registration(form)
            private += [boxed_function(form), *tables]
            rows.append(row)
    private += [table("Op", "kOps", rows), "const OpRegistration kRegistration(kOps);"]
    return "\n".join([*lines, "namespace {", *private, "}", "}  // namespace trivet", ""])
