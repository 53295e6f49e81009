"""Sends NumPy's arrays, and PyTorch's tensors if it is installed, through the bridge and back."""
import ctypes
import importlib.util
import itertools
import sys

import numpy as np


def declare(function, result, *arguments):
    function.restype, function.argtypes = result, arguments
    return function


flip = declare(ctypes.CDLL(sys.argv[1]).flip, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_bool, ctypes.c_bool)
pointer = declare(ctypes.pythonapi.PyCapsule_GetPointer, ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
rename = declare(ctypes.pythonapi.PyCapsule_SetName, ctypes.c_int, ctypes.py_object, ctypes.c_char_p)
capsule = declare(ctypes.pythonapi.PyCapsule_New, ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
NAMES = {True: (b"dltensor", b"used_dltensor"), False: (b"dltensor_versioned", b"used_dltensor_versioned")}
MODES = list(itertools.product([False, True], repeat=2))


class Flipped:
    def __init__(self, x, legacy, share):
        self.name, used = NAMES[legacy]
        given = x.__dlpack__() if legacy else x.__dlpack__(max_version=(1, 0))
        address = pointer(given, self.name)
        rename(given, used)
        self.address = flip(address, legacy, share)

    def __dlpack__(self, **_):
        return capsule(self.address, self.name, None)

    def __dlpack_device__(self):
        return 1, 0


DTYPES = "bool uint8 int32 int64 float16 float32 float64 complex64 complex128".split()
for dtype, (legacy, share) in itertools.product(DTYPES, MODES):
    a = (np.arange(24).reshape(4, 6) % 7 * (1 + 2j if "complex" in dtype else 1)).astype(dtype)
    for x in a, a.T, a[1:, ::2], a[::-1, ::-2], a[:0], a[2:3, 1]:
        references = sys.getrefcount(x)
        y = np.from_dlpack(Flipped(x, legacy, share))
        assert sys.getrefcount(x) == references, "the deleter must be called exactly once"
        assert y.dtype == x.dtype and np.array_equal(y, x[::-1]), (x, y)
        assert legacy or y.size == 0 or y.flags.writeable != share  # NumPy makes an empty array anew
assert Flipped(np.zeros(3, "int16"), False, False).address is None
print("NumPy", np.__version__)

if importlib.util.find_spec("torch"):
    import torch

    for dtype, (legacy, share) in itertools.product(DTYPES + ["bfloat16"], MODES):
        a = (torch.arange(24).reshape(4, 6) % 7).to(getattr(torch, dtype))
        for x in a, a.T, a[1:, ::2], a[:, :1].expand(4, 3), a[:0]:
            y = torch.from_dlpack(Flipped(x, legacy, share))
            assert y.dtype == x.dtype and torch.equal(y, x.flip(0)), (x, y)
    print("PyTorch", torch.__version__)
