"""The two standard ways to share an array: DLPack and the CUDA array interface."""

from __future__ import annotations

import ctypes
import math
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mapal.api.views import Kind, Misfit, View, dtype_name, is_row_major
from mapal.arguments.binding import Shape
from mapal.backends import driver
from mapal.backends.device_memory import DeviceMemory

_HOSTS, _GPUS = (1, 3), (2, 13)  # members of `DLDeviceType`: plain and pinned, plain and managed
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 4: "bfloat", 5: "complex", 6: "bool"}
_DEFAULT_STREAM = 1  # as both standards spell it


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("rank", c_int32),
        ("type_code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


_open_capsule = ctypes.PYFUNCTYPE(POINTER(_DLTensor), ctypes.py_object, c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@dataclass(frozen=True, eq=False)
class DeviceArray:
    """A finished result, for a caller whose library is not known. Any can take it with no copy."""

    _memory: DeviceMemory = field(repr=False)
    shape: Shape
    dtype: np.dtype[Any]

    @staticmethod
    def allocate(device: int, shape: Shape, dtype: np.dtype[Any]) -> tuple[DeviceArray, int]:
        memory = DeviceMemory(device, math.prod(shape) * dtype.itemsize)
        return DeviceArray(memory, shape, dtype), memory.address

    @property
    def __cuda_array_interface__(self) -> dict[str, object]:
        data = self._memory.address if self._memory.size else 0, False
        return {"version": 3, "shape": self.shape, "typestr": self.dtype.str, "data": data}


def view(kind: Kind, value: Any) -> View:
    """Work on the default stream may then read it."""
    if not hasattr(value, "__dlpack__"):
        return _interface_view(kind, value)
    device_type, _ = value.__dlpack_device__()
    if device_type in _HOSTS:
        return View.on_host(kind, value, np.from_dlpack(value))
    if device_type not in _GPUS:
        raise Misfit(ValueError, "is on a device that is neither the host nor CUDA")
    return dlpack_view(kind, value, stream=_DEFAULT_STREAM)


def dlpack_view(kind: Kind, value: Any, **request: int) -> View:
    """The capsule is only borrowed, so dropping it gives the memory back."""
    capsule = value.__dlpack__(**request)
    tensor = _open_capsule(capsule, b"dltensor").contents
    shape = tuple(tensor.shape[: tensor.rank])
    strides = tensor.strides[: tensor.rank] if tensor.strides else None
    family = _TYPE_CODES.get(tensor.type_code, "unknown")
    dtype = family + str(tensor.bits) * (family != "bool") + f"x{tensor.lanes}" * (tensor.lanes > 1)
    address, in_order = (tensor.data or 0) + tensor.byte_offset, is_row_major(shape, strides)
    return View(kind, value, tensor.device_id, dtype, shape, address, in_order, data=capsule)


def _interface_view(kind: Kind, value: Any) -> View:
    interface = value.__cuda_array_interface__
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    if interface.get("mask") is not None or not dtype.isnative:
        raise Misfit(TypeError, "is masked or big-endian, and is on a GPU")
    address, is_read_only = interface["data"]
    device = driver.device_of(address) if address else driver.current_device()
    if stream := interface.get("stream"):
        driver.synchronize(device, stream)
    name = "bfloat16" if dtype.str[1:] == "V2" else dtype_name(dtype)
    in_order = is_row_major(shape, interface.get("strides"), dtype.itemsize)
    return View(kind, value, device, name, shape, address or 0, in_order, not is_read_only)
