"""Reads TRIVET_OP declarations out of C++ source."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

PLACES = ("function", "method", "property", "functional", "internal")
CASTS = ("none", "inner", "lower", "float32", "widest", "refused")

DECLARATION = re.compile(
    r'^TRIVET_(?P<pointwise>POINTWISE_)?OP\(\s*(?P<id>\w+),(?P<text>(?:\s*"[^"]*")+)'
    r"(?P<traits>[^{]*)\)\s*\{",
    re.MULTILINE,
)
SIGNATURE = re.compile(r"(?P<name>\w+)\((?P<parameters>.*)\) -> (?P<result>.+)")
PARAMETER = re.compile(
    r"(?P<type>[\w|]+(?:\??\[(?P<repeat>\d*)\])?)(?P<optional>\?)? "
    r"(?P<name>\w+)(?:=(?P<default>.+))?"
)


@dataclass(frozen=True)
class Type:
    box: str
    parameter: str
    value: str
    python: str
    # Whether the value has an empty state of its own, so that None needs no std::optional.
    nullable: bool = False


def plain(box: str, cpp: str, python: str) -> Type:
    return Type(box, cpp, cpp, python)


TYPES = {
    "Tensor": Type("kTensor", "const Tensor&", "Tensor", "Tensor", nullable=True),
    "Tensor|Scalar": Type(
        "kTensorOrScalar", "const TensorOrScalar&", "TensorOrScalar", "Tensor | Number"
    ),
    "Scalar": Type("kScalar", "const Scalar&", "Scalar", "Tensor | Number"),
    "bool": plain("kBool", "bool", "builtins.bool"),
    "int": plain("kInt", "int64_t", "builtins.int"),
    "float": plain("kFloat", "double", "builtins.float"),
    "int[]": Type("kIntList", "IntList", "Shape", "Sequence[builtins.int]"),
    "float[]": Type(
        "kFloatList", "List<double>", "std::vector<double>", "Sequence[builtins.float]"
    ),
    "Tensor[]": Type("kTensorList", "TensorList", "std::vector<Tensor>", "Sequence[Tensor]"),
    "Tensor?[]": Type(
        "kOptionalTensorList", "TensorList", "std::vector<Tensor>", "Sequence[Tensor | None]"
    ),
    "str": plain("kString", "std::string_view", "str"),
    "ScalarType": plain("kDType", "DType", "DType"),
    "Device": plain("kDevice", "DeviceId", "DeviceLike"),
    "MemoryFormat": plain("kMemoryFormat", "MemoryFormat", "MemoryFormat"),
    "Generator": Type(
        "kGenerator", "const Ref<Generator>&", "Ref<Generator>", "Generator", nullable=True
    ),
    "TensorOptions": Type("kOptions", "const TensorOptions&", "TensorOptions", "Any"),
}


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    optional: bool
    default: str | None
    keyword_only: bool
    repeat: int


@dataclass(frozen=True)
class Declaration:
    id: str
    name: str
    signature: str
    parameters: tuple[Parameter, ...]
    result: str
    places: tuple[str, ...]
    aliases: tuple[str, ...]
    casts: tuple[str, str]  # under autocast: on the CPU, and on accelerators
    pointwise: bool
    has_in_place: bool

    @property
    def tuple_items(self) -> list[str]:
        """The items of a tuple result, such as ["Tensor values", "Tensor indices"]."""
        return split_list(self.result[1:-1]) if self.result.startswith("(") else []

    @property
    def result_names(self) -> list[str]:
        return [item.split()[1] for item in self.tuple_items if " " in item]

    def in_place(self) -> "Declaration":
        keeps_place = [p for p in self.places if p in ("function", "functional")]
        return replace(
            self,
            id=self.id + "_",
            name=self.name + "_",
            signature=self.signature.replace("(", "_(", 1),
            places=("method", *keeps_place) if "method" in self.places else self.places,
            aliases=tuple(alias + "_" for alias in self.aliases),
            casts=("none", "none"),
        )

    def forms(self) -> list["Declaration"]:
        return [self, self.in_place()] if self.has_in_place else [self]


def split_list(text: str) -> list[str]:
    """Splits at the commas that are outside brackets."""
    return [item.strip() for item in re.split(r",(?![^\[(]*[\])])", text) if item.strip()]


def parse_parameters(text: str) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    keyword_only = False
    for item in split_list(text):
        if item == "*":
            keyword_only = True
            continue
        match = PARAMETER.fullmatch(item)
        type_name = re.sub(r"\[\d+\]", "[]", match["type"]) if match else ""
        if match is None or type_name not in TYPES:
            raise ValueError(f"cannot read the parameter '{item}'")
        default = "{}" if type_name == "TensorOptions" else match["default"]
        optional = bool(match["optional"])
        if (optional and default not in (None, "None")) or (default == "None" and not optional):
            raise ValueError(f"None is the default of optional types, and only theirs: '{item}'")
        repeat = int(match["repeat"] or 0)
        parameters.append(
            Parameter(match["name"], TYPES[type_name], optional, default, keyword_only, repeat)
        )
    return tuple(parameters)


def trait_arguments(traits: list[str], name: str) -> list[str]:
    """What stands between the brackets of each trait `name(...)`."""
    calls = [trait for trait in traits if trait.startswith(f"{name}(")]
    return [item for call in calls for item in split_list(call[len(name) + 1 : -1])]


def parse_casts(words: list[str]) -> tuple[str, str]:
    if len(words) > 2 or not set(words) <= set(CASTS):
        raise ValueError(f"autocast takes one or two of {CASTS}, got {words}")
    return (words[0], words[-1]) if words else ("none", "none")


def parse_declaration(match: re.Match[str]) -> Declaration:
    signature = "".join(re.findall(r'"([^"]*)"', match["text"]))
    parts = SIGNATURE.fullmatch(signature)
    if parts is None:
        raise ValueError(f"expected 'name(parameters) -> result', got '{signature}'")
    traits = split_list(match["traits"])
    for trait in traits:
        if trait not in (*PLACES, "inplace") and not trait.startswith(("alias(", "autocast(")):
            raise ValueError(f"unknown trait '{trait}'")
    return Declaration(
        id=match["id"],
        name=parts["name"],
        signature=signature,
        parameters=parse_parameters(parts["parameters"]),
        result=parts["result"],
        places=tuple(trait for trait in traits if trait in PLACES),
        aliases=tuple(trait_arguments(traits, "alias")),
        casts=parse_casts(trait_arguments(traits, "autocast")),
        pointwise=bool(match["pointwise"]),
        has_in_place="inplace" in traits,
    )


def read_declarations(path: Path) -> list[Declaration]:
    source = path.read_text(encoding="utf-8")
    declarations = []
    for match in DECLARATION.finditer(source):
        try:
            declarations.append(parse_declaration(match))
        except ValueError as error:
            line = source.count("\n", 0, match.start()) + 1
            raise SystemExit(f"{path}:{line}: error: {error}") from None
    return declarations
