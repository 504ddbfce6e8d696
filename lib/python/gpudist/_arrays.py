"""Arrays of NumPy, PyTorch, CuPy and others on their way in, and results on their way back."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ._errors import InputError

Array: TypeAlias = Any
"""A NumPy array or what becomes one, or a tensor that speaks DLPack."""
File: TypeAlias = str | os.PathLike[str]
"""FILE, or FILE:/path inside it."""

_DLPACK_GPUS = 2, 13  # CUDA's device memory, and its managed memory
_DEFAULT_STREAM = 1  # which the library's work waits for
# The names that mark an id in a table's header, as in io/csv/csv_layout.cpp.
_ID = re.compile(
    r"(?i:id|index|idx|row(id|[ _]?names)?|uid|(user|sample|object)id|unnamed: ?0.*|.*[^a-z]id)"
    r"|.*[a-z]I[dD]"
)
_READ_BY_POSITION = "poses", "pairs", "keypoints", "train_keypoints"


def is_file(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _dense_numpy(value: Any, name: str) -> Array:
    if type(value) is not np.ndarray:
        if np.ma.is_masked(value):
            raise InputError(f"{name} has masked values; fill them or leave their rows out")
        if hasattr(value, "toarray"):
            raise InputError(f"{name} is sparse; pass {name}.toarray()")
        try:
            value = np.asarray(value)
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} is not an array of numbers: {error}") from None
    dtype = value.dtype
    if dtype.kind not in "biuf" or dtype.itemsize > 8:
        if dtype.name != "bfloat16":
            raise InputError(f"{name} holds {dtype}; give integers, booleans or floats to 64 bits")
        return value.astype(np.float32, order="C")
    flags = value.flags
    if flags.c_contiguous and flags.aligned and dtype.isnative:
        return value
    return value.astype(dtype.newbyteorder("="), order="C")


def _check_frame(value: Any, name: str) -> None:
    """A data frame's names are lost in an array, so none of them may matter."""
    if not (hasattr(value, "columns") and hasattr(value, "shape")):
        return
    names = [each for each in value.columns if isinstance(each, str)]
    if names and name in _READ_BY_POSITION:
        raise InputError(
            f"{name} is a table; pass {name}[[...]].to_numpy(), with its columns in order"
        )
    # Slicing a column is slow, and embeddings have hundreds, all floats.
    types = zip(value.columns, getattr(value, "dtypes", ()), strict=False) if names else ()
    floats = {each for each, dtype in types if isinstance(dtype, np.dtype) and dtype.kind == "f"}
    for column in (each for each in names if each not in floats):
        kind = np.asarray(value[column][:1]).dtype.kind
        if kind not in "biuf" or (kind in "iu" and _ID.fullmatch(column)):
            raise InputError(
                f"the column {column!r} of {name} looks like labels, not data; "
                "drop it or make it the index"
            )


def in_column_order(model: Any, other: Any, name: str) -> Any:
    """Two data frames that name their columns are matched by those names, as two files are."""
    if not (hasattr(model, "columns") and hasattr(other, "columns")):
        return other
    wanted, given = list(model.columns), list(other.columns)
    if wanted == given or not all(isinstance(each, str) for each in wanted + given):
        return other
    if sorted(wanted) != sorted(given) or len(set(wanted)) < len(wanted):
        raise InputError(f"{name} has the columns {given}, but the first frame has {wanted}")
    return other[wanted]


class Arrays:
    """Those of one call. Results are like its first tensor, or its first on a GPU."""

    def __init__(self) -> None:
        self.like: Array = None
        self.gpu: int | None = None
        self.placed: dict[str, Array] = {}

    def matrix(self, value: Array | File | None, name: str) -> object:
        if type(value) is not np.ndarray and (value is None or is_file(value)):
            return value
        _check_frame(value, name)
        return [(name, self._dense(value, name))], ""

    @classmethod
    def on_host(cls, value: Any, name: str) -> object:
        """For a list of pairs, which has no say in the device."""
        if hasattr(value, "cpu"):
            value = value.cpu()
        return cls().matrix(
            value.get() if hasattr(value, "__cuda_array_interface__") else value, name
        )

    def group(self, arrays: Iterable[tuple[str, Array]], name: str, unit: str = "") -> object:
        dense = [(key, self._dense(value, key or name)) for key, value in arrays]
        if not dense:
            raise InputError(f"{name} is empty")
        return dense, unit

    def per_image(self, value: Any, name: str) -> object:
        if isinstance(value, Mapping):
            images = [(str(key), each) for key, each in value.items()]
        elif isinstance(value, (list, tuple)) or (name == "images" and hasattr(value, "shape")):
            images = [("", each) for each in value]
        else:
            return self.matrix(value, name)
        for _, each in images:
            _check_frame(each, name)
        return self.group(images, name)

    def _dense(self, value: Any, name: str) -> Any:
        """The same memory wherever the kernels can read it."""
        if type(value) is np.ndarray:
            return _dense_numpy(value, name)
        torch = sys.modules.get("torch")
        if torch and isinstance(value, torch.Tensor):
            if value.layout != torch.strided or value.device.type not in ("cpu", "cuda"):
                raise InputError(f"{name} must be a dense tensor on the CPU or a CUDA GPU")
            if value.is_complex() or value.is_quantized or value.is_nested:
                raise InputError(f"{name} must hold integers, booleans or floats")
            value = value.detach().resolve_neg().contiguous()
            self._note(value, value.device.index if value.is_cuda else None, name)
            if not value.is_cuda:
                return value.__dlpack__()
            with torch.cuda.device(value.device):
                return value.__dlpack__(stream=_DEFAULT_STREAM)
        kind, gpu = value.__dlpack_device__() if hasattr(value, "__dlpack_device__") else (1, 0)
        if kind not in _DLPACK_GPUS:
            return _dense_numpy(value, name)
        self._note(value, gpu, name)
        if (cupy := sys.modules.get("cupy")) and isinstance(value, cupy.ndarray):
            with value.device:
                return cupy.asarray(value, order="C").__dlpack__(stream=_DEFAULT_STREAM)
        return value.__dlpack__(stream=_DEFAULT_STREAM)

    def _note(self, tensor: Array, gpu: int | None, name: str) -> None:
        if gpu is not None and self.gpu not in (None, gpu):
            raise InputError(f"{name} is on GPU {gpu}, but another array is on GPU {self.gpu}")
        if self.like is None or (self.gpu is None and gpu is not None):
            self.like, self.gpu = tensor, gpu

    def library(self) -> Any:
        """PyTorch or CuPy, if results are to be theirs."""
        for name, kind in ("torch", "Tensor"), ("cupy", "ndarray"):
            if (module := sys.modules.get(name)) and isinstance(self.like, getattr(module, kind)):
                return module
        return None

    def place(self, name: str, dtype: str, shape: Sequence[int]) -> int:
        """Device memory for a dataset, from the caller's own allocator."""
        library = self.library()
        if library.__name__ == "torch":
            self.placed[name] = self.like.new_empty(shape, dtype=getattr(library, dtype))
            return int(self.placed[name].data_ptr())
        with self.like.device:
            self.placed[name] = library.empty(shape, dtype)
        return int(self.placed[name].data.ptr)

    def result(self, array: Array) -> Array:
        if array.ndim == 0:
            return array.item()
        if array.dtype.char == "q":  # as wide as NumPy's usual integer, but printed apart
            array = array.view(np.int64)
        library = None if self.like is None else self.library()
        if library is None:
            return array
        if library.__name__ == "cupy":
            with self.like.device:
                return library.asarray(array)
        # No result holds uint16: those are the bits of new weights in bfloat16.
        if array.dtype == np.uint16:
            return (
                library.from_numpy(array.view(np.int16)).view(library.bfloat16).to(self.like.device)
            )
        return library.from_numpy(array).to(self.like.device)
