"""Spans from Python, in one tree with those of the C library below them.

    cc -O2 -shared -fPIC -Iinclude examples/languages/native.c -Lbuild -lspanbpf -o build/libnative.so
    LD_LIBRARY_PATH=build build/spanbpf run -- python3 examples/languages/spans.py

A span must end on the thread that began it, and spans must nest. So do not `await` inside one.
"""

import contextlib
import ctypes
from collections.abc import Iterator

# PyDLL keeps the interpreter's lock, which is much cheaper than giving it up for such short calls.
_runtime = ctypes.PyDLL("libspanbpf.so.1")
_runtime.spanbpf_begin.argtypes = [ctypes.c_char_p]
_runtime.spanbpf_begin.restype = ctypes.c_uint64
_runtime.spanbpf_end.argtypes = [ctypes.c_uint64]
_runtime.spanbpf_end.restype = None


@contextlib.contextmanager
def span(name: str) -> Iterator[None]:
    """Times a `with` block, however it is left. It works as a decorator too."""
    token = _runtime.spanbpf_begin(name.encode())
    try:
        yield
    finally:
        _runtime.spanbpf_end(token)


def main() -> None:
    native = ctypes.CDLL("libnative.so")
    for number in range(100):
        with span("request"):
            with contextlib.suppress(ValueError), span("parse"):
                int("not a number" if number % 2 else number)
            native.checksum(b"payload")


if __name__ == "__main__":
    main()
