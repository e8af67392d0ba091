"""bad_arguments.py LIBRARY HEADER FILE calls every function with one wrong argument at a time.

It goes by the types and names in the header, not by the function table whose checks it tries. It
prints each call that gave the wrong error class, and then the number of calls.
"""

import ctypes
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

WORD = ctypes.c_int64
NO_HANDLE = 0x12345678
HANDLE_CLASSES = {
    "MPI_Comm": "COMM", "MPI_Datatype": "TYPE", "MPI_Errhandler": "ERRHANDLER", "MPI_File": "FILE",
    "MPI_Group": "GROUP", "MPI_Info": "INFO", "MPI_Op": "OP", "MPI_Request": "REQUEST",
    "MPI_Session": "SESSION", "MPI_Win": "WIN",
}
# By a number's name: a wrong value, and its class.
WRONG_NUMBERS = {
    r"\w*count": (-1, "COUNT"),
    r"dest|source|target_rank": (7, "RANK"),
    r"(send|recv)?tag": (-7, "TAG"),
    r"root": (7, "ROOT"),
}
# Those that return no error code, or take any value.
NOT_TRIED = r"MPI_(T_\w+|Abort|Init\w*|Status_set_(source|tag)|\w+_(toint|c2f)|Get_address)"
# As "function argument": MPI ignores it in this job, or lets it be null.
MAY_BE_ANYTHING = (
    r"MPI_I?[Ee]xscan\w* recvbuf|\w+_end buf|\w+ (\w*argv|array_of_errcodes)"
    r"|MPI_Info_get_string value|MPI_Session_get_nth_pset pset_name"
)
# These look like a message's count and buffer, but are not.
PLAIN_ARGUMENTS = r"MPI_Comm_spawn_multiple count|\w+ buffer_addr"
# Numbers with these names are 1, so that no array is empty. Most others are 0.
ONES = r"count|size|length|partitions$|^n$|ndims|^dims|disp_unit|nnodes|indx|degree|^max|^num"
CHOICES = {
    "amode": "MODE_RDWR", "argv": "ARGV_NULL", "array_of_argv": "ARGVS_NULL", "order": "ORDER_C",
    "lock_type": "LOCK_SHARED", "split_type": "COMM_TYPE_SHARED", "whence": "SEEK_SET",
}


class Parameter(NamedTuple):
    type: str
    name: str
    indirect: bool


def functions_of(header: str) -> Iterator[tuple[str, list[Parameter]]]:
    for name, text in re.findall(r"^int (MPI_\w+)\(([^;]*)\);", header, re.MULTILINE):
        found = re.findall(r"(\w+)(\**) (\w+)(\[?)", text.replace("const ", ""))
        yield name, [Parameter(t, n, bool(stars or brackets)) for t, stars, n, brackets in found]


class Job:
    def __init__(self, library: str, header: str, file: str) -> None:
        self._library = ctypes.CDLL(library)
        defined = re.findall(r"^#define MPI_(\w+) (?:\(\([\w*]+\)|\()?(-?\w+)\)?$", header, re.M)
        self.constants = {name: int(value, 0) for name, value in defined}
        self._kept: list[object] = []
        self.call("MPI_Init", 0, 0)
        self._handles = self._make_objects(file)

    def call(self, name: str, *arguments: int) -> int:
        return int(getattr(self._library, name)(*map(WORD, arguments)))

    def finish(self) -> None:
        self.call("MPI_Win_unlock_all", self._handles["MPI_Win"])
        for kind, end in ("Win", "free"), ("File", "close"), ("Session", "finalize"):
            handle = self._array(WORD, self._handles[f"MPI_{kind}"])
            assert self.call(f"MPI_{kind}_{end}", handle) == 0
        self.call("MPI_Finalize")

    def usual(self, parameter: Parameter) -> int:
        """An argument that passes the checks that look at it alone."""
        kind, name, indirect = parameter
        if name in CHOICES:
            return self.constants[CHOICES[name]]
        if kind == "char":
            text = self._keep(ctypes.create_string_buffer(b"external32", 10000))
            return self._array(WORD, text) if name.startswith("array_of") else text
        value = self._handles.get(kind, 1 if re.search(ONES, name) else 0)
        if not indirect:
            return value
        return self._array(ctypes.c_int if kind == "int" else WORD, value)

    def _array(self, element: type[ctypes.c_int] | type[WORD], value: int) -> int:
        return self._keep((element * 64)(*[value] * 64))

    def _keep(self, memory: "ctypes.Array[Any]") -> int:
        self._kept.append(memory)
        return ctypes.addressof(memory)

    def _make(self, name: str, *arguments: int) -> int:
        handle = WORD()
        assert self.call(name, *arguments, ctypes.addressof(handle)) == 0, name
        return handle.value

    def _make_objects(self, file: str) -> dict[str, int]:
        world, no_info, returns = map(
            self.constants.__getitem__, ("COMM_WORLD", "INFO_NULL", "ERRORS_RETURN")
        )
        self.call("MPI_Comm_set_errhandler", world, returns)
        ones, path = self._array(ctypes.c_int, 1), ctypes.create_string_buffer(file.encode())
        ring = self._make("MPI_Cart_create", world, 1, ones, ones, 0)
        win = self._make("MPI_Win_create", self._array(WORD, 0), 64, 1, no_info, world)
        self.call("MPI_Win_set_errhandler", win, returns)
        self.call("MPI_Win_lock_all", 0, win)
        mode = self.constants["MODE_RDWR"] | self.constants["MODE_CREATE"]
        integer = self.constants["INT"]
        return {
            "MPI_Comm": ring,
            "MPI_Datatype": integer,
            "MPI_Errhandler": returns,
            "MPI_File": self._make("MPI_File_open", world, self._keep(path), mode, no_info),
            "MPI_Group": self._make("MPI_Comm_group", world),
            "MPI_Info": self._make("MPI_Info_create"),
            "MPI_Message": self.constants["MESSAGE_NO_PROC"],
            "MPI_Op": self.constants["SUM"],
            "MPI_Request": self._make("MPI_Send_init", ones, 1, integer, 0, 0, world),
            "MPI_Session": self._make("MPI_Session_init", no_info, returns),
            "MPI_Win": win,
        }


def wrong_values(parameter: Parameter) -> Iterator[tuple[int, str]]:
    """Each with the class that it must give, or with nothing if any error will do."""
    kind, name, indirect = parameter
    if indirect:
        if kind == "void" and re.search(r"buf$|_addr$", name):
            yield 0, "BUFFER"
        elif kind not in ("void", "MPI_Status") and "_function" not in kind:
            yield 0, ""
    elif kind in HANDLE_CLASSES:
        yield NO_HANDLE, HANDLE_CLASSES[kind]
    else:
        yield from (wrong for names, wrong in WRONG_NUMBERS.items() if re.fullmatch(names, name))


def main() -> None:
    library, header_path, file = sys.argv[1:]
    header = Path(header_path).read_text()
    job = Job(library, header, file)
    calls = 0
    for function, parameters in functions_of(header):
        if re.fullmatch(NOT_TRIED, function):
            continue
        for place, parameter in enumerate(parameters):
            label = f"{function} {parameter.name}"
            if re.fullmatch(MAY_BE_ANYTHING, label):
                continue
            for value, error_class in wrong_values(parameter):
                arguments = [job.usual(each) for each in parameters]
                arguments[place] = value
                print(label, file=sys.stderr)  # In case it crashes.
                code = job.call(function, *arguments)
                calls += 1
                expected = "ARG" if re.fullmatch(PLAIN_ARGUMENTS, label) else error_class
                if code == 0 or expected and code != job.constants[f"ERR_{expected}"]:
                    print(f"{label} = {value} gave {code}")
    print(f"{calls} calls")
    job.finish()


if __name__ == "__main__":
    main()
