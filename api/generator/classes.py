"""Usage: python3 -m generator.classes FOLDER. Writes MPICH's C++ classes from their table."""

import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from . import functions
from .functions import Function, Parameter
from .source import Line, TableError, read_lines

TABLES = Path(__file__).resolve().parent.parent
_NOTICE = "// Generated from api/mpich_classes.txt."
_METHOD = re.compile(
    r"(?:(?P<sort>static|direct) )?(?P<result>\S+) (?P<name>\w+)\((?P<parameters>.*)\)"
    r"(?P<const> const)?(?: = (?P<call>\w+))?"
)
_WITH_HANDLERS = "Comm", "Win", "File"


@dataclass
class Class:
    name: str
    base: Optional["Class"]
    members: list[str] = field(default_factory=list)

    @property
    def root(self) -> str:
        return self.base.root if self.base else self.name

    def declaration(self) -> str:
        handle = f"MPI_{self.root}"
        null = "{}" if self.root == "Status" else f"{handle.upper()}_NULL"
        lines = [
            f"constexpr explicit {self.name}({handle} value = {null})"
            f" : {self.base.name if self.base else 'handle'}(value) {{}}",
            f"{self.name}(const {self.name}&) = default;",
            f"virtual ~{self.name}();",
            *self.members,
            *([] if self.base else [f"mutable {handle} handle;"]),
        ]
        head = f"struct {self.name}{f' : {self.base.name}' if self.base else ''} {{"
        return "\n".join([head, *(f"  {line}" for line in lines), "};"])


class Bindings:
    def __init__(self, c_functions: dict[str, Function]) -> None:
        self._c_functions = c_functions
        self._classes: dict[str, Class] = {}
        self._declarations: list[str] = []
        self._methods: list[tuple[Line, re.Match[str], Optional[Class]]] = []
        self._constants: list[str] = []

    def read(self, lines: list[Line]) -> None:
        section = ""
        for line in lines:
            if line.text.startswith("["):
                section, _, base = line.text.strip("[]").partition(": ")
                if section not in ("Functions", "Constants"):
                    self._classes[section] = Class(section, self._classes[base] if base else None)
            elif section == "Constants":
                self._add_constants(*line.text.split(": "))
            else:
                self._add_method(line, self._classes.get(section))

    def header(self) -> str:
        names = [f"struct {name};" for name in self._classes]
        classes = [each.declaration() for each in self._classes.values()]
        return "\n".join([_NOTICE, *names, *classes, *self._declarations, ""])

    def source(self) -> str:
        head = [_NOTICE, '#include "abi/mpich/cxx_classes.hpp"', "", "namespace MPI {"]
        destructors = [f"{name}::~{name}() = default;" for name in self._classes]
        methods = [self._definition(*each) for each in self._methods]
        return "\n".join([*head, *self._constants, *destructors, *methods, "}", ""])

    def _add_constants(self, c_type: str, entries: str) -> None:
        # A program has its own copy of each, made before any constructor runs.
        qualified = c_type if c_type in self._classes else f"const {c_type}"
        for entry in entries.split():
            name, _, value = entry.partition("=")
            self._declarations.append(f"extern {qualified} {name};")
            self._constants.append(f"constinit {qualified} {name}({value or f'MPI_{name}'});")

    def _add_method(self, line: Line, owner: Optional[Class]) -> None:
        method = _METHOD.fullmatch(line.text)
        if not method:
            raise line.error(f"cannot read the method '{line.text}'")
        text = "{result} {name}({parameters}){const}".format(**method.groupdict(""))
        if owner:
            sort = {"static": "static ", "direct": ""}.get(method["sort"], "virtual ")
            owner.members.append(f"{sort}{text}{' = 0' if method['call'] == '0' else ''};")
        else:
            self._declarations.append(f"{text};")
        if method["call"] not in (None, "0"):
            self._methods.append((line, method, owner))

    def _definition(self, line: Line, method: re.Match[str], owner: Optional[Class]) -> str:
        types = list(filter(None, method["parameters"].split(", ")))
        result = method["result"]
        this = owner if method["sort"] != "static" else None
        function = self._c_functions.get(f"MPI_{method['call']}")
        if not function:
            raise line.error(f"C has no function MPI_{method['call']}")
        call = f"{function.name}({', '.join(self._arguments(line, function, this, types, result))})"
        report = "MPIR_Call_world_errhand"
        if this and this.root in _WITH_HANDLERS:
            report = "Call_errhandler"
        body = [f"if (const int code = {call}) {report}(code);"]
        if result != "void":
            made = f"{'int' if result == 'bool' else result} result"
            made += ";" if result in self._classes else "{};"
            body = [made, *body, "return result;"]
        name = f"{owner.name}::{method['name']}" if owner else method["name"]
        parameters = ", ".join(f"{each} a{i}" for i, each in enumerate(types))
        head = f"{result} {name}({parameters}){method['const'] or ''} {{"
        return "\n".join([head, *(f"  {each}" for each in body), "}"])

    def _arguments(
        self, line: Line, function: Function, this: Optional[Class], types: list[str], result: str
    ) -> list[str]:
        """The result is the last parameter but for a status, which is ignored if it is left."""
        given: dict[str, str] = {}
        rest = list(function.parameters)

        def give(parameter: Parameter, value: str) -> None:
            given[parameter.name] = value
            rest.remove(parameter)

        if this:
            own = next(p for p in rest if _has_type(p, this.root) and p.direction != "out")
            give(own, _handle_for(own, "handle"))
        if result != "void":
            last = [p for p in rest if not _has_type(p, "Status")][-1]
            give(last, "&result.handle" if result in self._classes else "&result")
        if len(rest) == len(types) + 1 and _has_type(rest[-1], "Status"):
            give(rest[-1], "MPI_STATUS_IGNORE")
        if len(rest) != len(types):
            raise line.error(f"the parameters do not fit those of {function.name}")
        for i, (parameter, its_type) in enumerate(zip(rest, types)):
            if its_type.removeprefix("const ").removesuffix("&") in self._classes:
                given[parameter.name] = _handle_for(parameter, f"a{i}.handle")
            elif its_type.startswith("const ") and "const" not in parameter.declaration(False):
                given[parameter.name] = f"const_cast<{its_type.removeprefix('const ')}>(a{i})"
            else:
                given[parameter.name] = f"&a{i}" if its_type.endswith("&") else f"a{i}"
        return [given[parameter.name] for parameter in function.parameters]


def _has_type(parameter: Parameter, name: str) -> bool:
    return f"MPI_{name}" in re.findall(r"\w+", parameter.declaration(False))


def _handle_for(parameter: Parameter, handle: str) -> str:
    return f"&{handle}" if "*" in parameter.declaration(False) else handle


def main(folder: Path) -> None:
    try:
        chapters = functions.read(TABLES, "mpich").values()
        bindings = Bindings({each.name: each for chapter in chapters for each in chapter})
        bindings.read(read_lines(TABLES / "mpich_classes.txt"))
        files = {"classes.inc": bindings.header(), "classes.cpp": bindings.source()}
    except TableError as error:
        sys.exit(str(error))
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
