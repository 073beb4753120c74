"""The arrays of NumPy, torch, CuPy and JAX. The last three are used if the caller imported them."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mapal.api import exchange
from mapal.api.views import Allocator, Kind, Misfit, View, dtype_name
from mapal.arguments.binding import Shape
from mapal.ir.types import Scalar

# By type, all that decides whether an argument fits and what its call does, but for its value.
TRAITS: dict[type, Callable[[Any], Hashable]] = {float: type, int: type, bool: type}


class _Exchanged:
    """Any array that speaks DLPack or the CUDA array interface, and the defaults of other kinds."""

    has_current_stream = False

    def view(self, value: Any) -> View:
        return exchange.view(self, value)

    def stream(self, device: int) -> int:
        return 0

    def address(self, value: Any) -> int:
        return self.view(value).address

    def allocator(self, shape: Shape, scalar: Scalar, like: View) -> Allocator:
        return functools.partial(exchange.DeviceArray.allocate, like.device, shape, scalar.dtype)

    def from_numpy(self, array: NDArray[Any], like: Any) -> Any:
        return array if array.shape else array[()]

    def note_written(self, value: Any) -> None:
        pass


class _NumPy(_Exchanged):
    def view(self, value: Any) -> View:
        if type(value) is not np.ndarray and hasattr(value, "mask"):
            raise Misfit(TypeError, "is a masked array; fill it first")
        return View.on_host(self, value, np.asarray(value))


class _Torch(_Exchanged):
    has_current_stream = True

    def __init__(self, torch: Any) -> None:
        self._torch = torch
        self._names = {
            dtype: str(dtype).removeprefix("torch.")
            for dtype in vars(torch).values()
            if isinstance(dtype, torch.dtype)
        }
        self._dtypes = {name: dtype for dtype, name in self._names.items()}
        # The public way makes an object, which takes as long as the rest of a call.
        self._raw_stream = getattr(torch._C, "_cuda_getCurrentRawStream", None)
        TRAITS[torch.Tensor] = TRAITS[torch.nn.Parameter] = self._traits

    def view(self, value: Any) -> View:
        if value.requires_grad and self._torch.is_grad_enabled():
            mend = "pass `.detach()`, or call under `torch.no_grad()`"
            raise Misfit(TypeError, f"requires grad, and Mapal has no derivatives; {mend}")
        if not value.is_cuda:
            return View.on_host(self, value, self._numpy(value))
        if value.is_neg():
            raise Misfit(ValueError, "is negated lazily; pass `.resolve_neg()`")
        return View(
            self,
            value,
            value.get_device(),
            self._names[value.dtype],
            value.shape,
            value.data_ptr(),
            value.is_contiguous(),
        )

    def _traits(self, tensor: Any) -> Hashable:
        return (
            tensor.dtype,
            tensor.shape,
            tensor.get_device(),
            tensor.is_cuda and tensor.is_contiguous(),
            tensor.is_neg() or (tensor.requires_grad and self._torch.is_grad_enabled()),
            (tensor.data_ptr() or 1) % 8,
        )

    def _numpy(self, value: Any) -> NDArray[Any]:
        if not value.is_cpu:
            raise Misfit(ValueError, f"is on `{value.device}`, which is neither the host nor CUDA")
        if value.dtype is self._torch.bfloat16:
            return np.asarray(value.detach().view(self._torch.int16)).view(Scalar.BF16.dtype)
        return np.asarray(value.detach().numpy())

    def stream(self, device: int) -> int:
        if self._raw_stream:
            return int(self._raw_stream(device))
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def address(self, value: Any) -> int:
        address: int = value.data_ptr()
        return address

    def allocator(self, shape: Shape, scalar: Scalar, like: View) -> Allocator:
        """`new_empty` is quicker than `torch.empty`, which has options to read."""
        dtype = self._dtypes[dtype_name(scalar.dtype)]
        new_empty = self._torch.empty(0, dtype=dtype, device=like.value.device).new_empty
        lengths = shape or ((),)  # read more quickly one by one than as a tuple
        return lambda: (tensor := new_empty(*lengths), tensor.data_ptr())

    def from_numpy(self, array: NDArray[Any], like: Any) -> Any:
        if dtype_name(array.dtype) == "bfloat16":
            return self._torch.from_numpy(array.view(np.int16)).view(self._torch.bfloat16)
        return self._torch.from_numpy(array)

    def note_written(self, value: Any) -> None:
        """So that autograd refuses to go back through what it saved and is now gone."""
        self._torch.autograd.graph.increment_version(value)


class _CuPy(_Exchanged):
    has_current_stream = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy
        TRAITS[cupy.ndarray] = self._traits

    def _traits(self, array: Any) -> Hashable:
        data = array.data
        return array.dtype, array.shape, data.device_id, array.flags.c_contiguous, data.ptr % 8

    def view(self, value: Any) -> View:
        dtype, data = dtype_name(value.dtype), value.data
        return View(
            self, value, data.device_id, dtype, value.shape, data.ptr, value.flags.c_contiguous
        )

    def stream(self, device: int) -> int:
        return int(self._cupy.cuda.get_current_stream(device).ptr)

    def address(self, value: Any) -> int:
        return int(value.data.ptr)

    def allocator(self, shape: Shape, scalar: Scalar, like: View) -> Allocator:
        return functools.partial(self._allocate, like.device, shape, scalar.dtype)

    def _allocate(self, device: int, shape: Shape, dtype: np.dtype[Any]) -> tuple[Any, int]:
        with self._cupy.cuda.Device(device):
            array = self._cupy.empty(shape, dtype)
        return array, array.data.ptr


class _Jax(_Exchanged):
    """JAX has no current stream, and makes 64-bit arrays only when it is told to."""

    def __init__(self, jax: Any) -> None:
        self._jax = jax
        self._wide = (jax if hasattr(jax, "enable_x64") else jax.experimental).enable_x64
        self._zeros = functools.lru_cache(maxsize=256)(self._compile_zeros)

    def view(self, value: Any) -> View:
        if isinstance(value, self._jax.core.Tracer):
            mend = "call it outside `jit`, or through `jax.pure_callback`"
            raise Misfit(TypeError, f"is being traced by JAX; {mend}")
        if len(value.devices()) > 1:
            raise Misfit(ValueError, "is spread over several devices; put it on one")
        if next(iter(value.devices())).platform == "cpu":
            return View.on_host(self, value, np.asarray(value))
        view = exchange.dlpack_view(self, value.block_until_ready())
        view.is_writable = False
        return view

    def allocator(self, shape: Shape, scalar: Scalar, like: View) -> Allocator:
        return functools.partial(self._allocate, self._zeros(shape, scalar, *like.value.devices()))

    def from_numpy(self, array: NDArray[Any], like: Any) -> Any:
        with self._wide(True):
            return self._jax.device_put(array, *like.devices())

    def _allocate(self, zeros: Any) -> tuple[Any, int]:
        with self._wide(True):
            array = zeros().block_until_ready()
        return array, array.unsafe_buffer_pointer()

    def _compile_zeros(self, shape: Shape, scalar: Scalar, device: Any) -> Any:
        """Each run of a compiled function gives a buffer that nothing else has seen."""
        there = self._jax.sharding.SingleDeviceSharding(device)
        return self._jax.jit(
            lambda: self._jax.numpy.zeros(shape, scalar.dtype), out_shardings=there
        )


NUMPY, _EXCHANGED = _NumPy(), _Exchanged()
_LIBRARIES = ("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy), ("jax", "Array", _Jax)
_by_type: dict[type, Kind] = {np.ndarray: NUMPY}


def view_of(value: Any) -> View | None:
    """None if `value` is not an array."""
    kind = _by_type.get(type(value)) or _find_kind(value)
    if kind is None:
        return None
    try:
        return kind.view(value)
    except Misfit:
        raise
    except Exception as error:  # each library has its own ways to refuse
        raise Misfit(TypeError, f"has no memory that can be shared: {error}") from None


def _find_kind(value: Any) -> Kind | None:
    if isinstance(value, np.ndarray | np.generic):
        return _by_type.setdefault(type(value), NUMPY)
    for name, array_class, kind in _LIBRARIES:
        if isinstance(value, getattr(sys.modules.get(name), array_class, ())):
            return _by_type.setdefault(type(value), _instance(kind, name))
    speaks = hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")
    return _EXCHANGED if speaks else None


@functools.cache
def _instance(kind: type[_Torch | _CuPy | _Jax], library: str) -> Kind:
    return kind(sys.modules[library])
