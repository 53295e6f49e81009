"""Writes the files that the tests of safetensors and npy read. Needs numpy, torch and safetensors.

    python interop/fixtures.py              # write the fixtures
    python interop/fixtures.py --check DIR  # hold the files that Go wrote to DIR against the same values

With GRADTAPE_PYTHON set to such a Python, go test ./interop/... runs the check.
"""

import pathlib
import sys

import numpy as np
import safetensors
import safetensors.torch
import torch

HERE = pathlib.Path(__file__).parent
NATIVE = "bool uint8 int32 int64 float16 float32 float64 complex64 complex128".split()


def sample(dtype):
    """Counts from 0 in shape [2, 3, 4]; a complex number has the negated count as its imaginary part."""
    count = np.arange(24).reshape(2, 3, 4)
    return (count - 1j * count if np.dtype(dtype).kind == "c" else count).astype(dtype)


def arrays():
    return {name: sample(name) for name in NATIVE} | {
        "scalar": np.array(2.5),
        "vector": np.array([1, 2, 3], "int64"),
        "empty": np.zeros((0, 3), "float32"),
    }


def tensors():
    kept = {name: torch.from_numpy(a) for name, a in arrays().items() if name != "complex128"}
    return kept | {"bfloat16": kept["float32"].bfloat16()}


def extremes():
    ranges = {name: np.iinfo(name) for name in "int8 int16 uint16 uint32 uint64".split()}
    return {name: np.array([r.min, 1, min(r.max, 2**63 - 1)], name) for name, r in ranges.items()}


def write_npy(to):
    np.savez(to / "stored.npz", **arrays())
    np.savez_compressed(to / "compressed.npz", **arrays())
    np.savez_compressed(to / "fortran.npz", **{n: np.array(a, order="F") for n, a in arrays().items()})
    swapped = lambda named: {n: a.astype(a.dtype.newbyteorder(">")) for n, a in named.items()}
    np.savez_compressed(to / "big-endian.npz", **swapped(arrays()))
    np.savez_compressed(to / "widened.npz", **extremes())
    np.savez_compressed(to / "widened-big-endian.npz", **swapped(extremes()))
    np.savez_compressed(
        to / "refused.npz",
        objects=np.array([{}], object),
        text=np.array(["cat"]),
        dates=np.array(["2020-01-01"], "datetime64[D]"),
        records=np.zeros(1, [("a", "f4"), ("b", "i4")]),
        long=np.ones(1, np.longdouble),
        huge=np.array([2**63], "uint64"),
        fine=np.array(2.5),
    )
    for version in 1, 2, 3:
        with open(to / f"version{version}.npy", "wb") as f:
            np.lib.format.write_array(f, sample("float32"), (version, 0))


def write_safetensors(to):
    safetensors.torch.save_file(tensors(), to / "dtypes.safetensors", {"note": "caf\u00e9 <1>"})
    widened = {name: torch.from_numpy(a) for name, a in extremes().items()}
    for name, dtype in ("e4m3", torch.float8_e4m3fn), ("e5m2", torch.float8_e5m2):
        widened[name] = torch.arange(256, dtype=torch.uint8).view(dtype)
        widened[name + " as float32"] = widened[name].float()
    safetensors.torch.save_file(widened, to / "widened.safetensors")
    torch.save({"w": torch.ones(2)}, to / "zip.pt")
    torch.save({"w": torch.ones(2)}, to / "legacy.pt", _use_new_zipfile_serialization=False)


def check(folder):
    checked = 0
    for path in folder.glob("*.npz"):
        got, want = np.load(path), arrays()
        assert sorted(got) == sorted(want), sorted(got)
        for name in want:
            np.testing.assert_array_equal(got[name], want[name], name, strict=True)
        checked += 1
    for path in folder.glob("*.safetensors"):
        torch.testing.assert_close(safetensors.torch.load_file(path), tensors(), rtol=0, atol=0)
        assert safetensors.safe_open(path, "pt").metadata() == {"note": "caf\u00e9 <1>"}
        checked += 1
    assert checked, f"{folder} has no files"


if sys.argv[1:2] == ["--check"]:
    check(pathlib.Path(sys.argv[2]))
else:
    write_npy(HERE / "npy/testdata")
    write_safetensors(HERE / "safetensors/testdata")
