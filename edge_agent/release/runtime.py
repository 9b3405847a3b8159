"""Run ONNX graphs on the CPU or CUDA. This is the only module that imports ONNX Runtime."""

import ctypes
import io
import logging
import os
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from edge_agent.errors import DeviceError, ReleaseError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at the import below

import onnxruntime as ort

ort.disable_telemetry_events()
ort.set_default_logger_severity(4)  # failures reach the user as exceptions, not as red text

log = logging.getLogger(__name__)

Arrays = Mapping[str, np.ndarray]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


@dataclass
class Gpu:
    """Why this process does without its GPU."""

    unusable: str | None = None
    """What made `auto` take the CPU."""
    fault: str | None = None
    """How it failed while in use. CUDA does not recover within a process."""


gpu = Gpu()


def session_settings(device: Device) -> tuple[ort.SessionOptions, list[Any]]:
    """ONNX Runtime's options and providers."""
    options = ort.SessionOptions()
    # These graphs are too small to gain from threads, and a till has other work to do.
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it would keep a plan for every length
    cuda = (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
    return options, [cuda, _CPU] if device is Device.CUDA else [_CPU]


class _Session:
    """A graph on one device."""

    def __init__(self, onnx: bytes, device: Device, constants: Arrays):
        self.device = device
        try:
            self._loaded = ort.InferenceSession(onnx, *session_settings(device), enable_fallback=0)
            self._constants = self._placed(constants)
        except DeviceError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ReleaseError(f"the model cannot be loaded: {error}") from error
        self._inputs = {given.name for given in self._loaded.get_inputs()}
        self.outputs: list[str] = [output.name for output in self._loaded.get_outputs()]

    def _placed(self, constants: Arrays) -> dict[str, Any]:
        if self.device is Device.CPU:
            return dict(constants)
        if _CUDA not in self._loaded.get_providers():
            raise DeviceError('its libraries did not load; install them with pip install ".[cuda]"')
        return {name: ort.OrtValue.ortvalue_from_numpy(c, "cuda") for name, c in constants.items()}

    def run(self, inputs: Arrays) -> list[Any]:
        taken = {name: array for name, array in inputs.items() if name in self._inputs}
        try:
            results: list[Any] = self._loaded.run(self.outputs, self._constants | taken)
        except Exception as error:
            raise ReleaseError(f"the model failed to run: {error}") from error
        return results


class Graph:
    """A loaded graph. `constants` are inputs that never change, and stay on the device.

    CUDA counts as working only once `warm_up` has run on it. If it fails later, the graph moves
    to the CPU.
    """

    def __init__(
        self,
        onnx: bytes,
        device: Device = Device.CPU,
        warm_up: Arrays | None = None,
        constants: Arrays | None = None,
    ):
        self._onnx, self._constants = onnx, constants or {}
        self._session = self._on_cuda(device, warm_up or {}) or self._on_cpu()
        self.outputs = self._session.outputs

    @property
    def device(self) -> Device:
        return self._session.device

    def run(self, inputs: Arrays) -> list[Any]:
        """Inputs that the graph does not take are left out."""
        session = self._session
        try:
            return session.run(inputs)
        except ReleaseError as error:
            if session.device is Device.CPU:
                raise
            on_cpu = self._on_cpu()
            results = on_cpu.run(inputs)  # if this fails too, the GPU was not to blame
            self._session = on_cpu
            gpu.fault = f"the GPU failed, so the CPU has taken over: {error.__cause__}"
            log.warning(gpu.fault)
            return results

    def _on_cpu(self) -> _Session:
        return _Session(self._onnx, Device.CPU, self._constants)

    def _on_cuda(self, asked: Device, warm_up: Arrays) -> _Session | None:
        if asked is Device.CPU or gpu.fault:
            return None
        try:
            _load_cuda_libraries()
            session = _Session(self._onnx, Device.CUDA, self._constants)
            session.run(warm_up)
        except (DeviceError, ReleaseError) as error:
            if asked is Device.CUDA:
                raise DeviceError(f"CUDA does not work here: {error}") from error
            gpu.unusable = str(error)
            return None
        return session


def cuda_driver() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError as error:
        raise DeviceError("no NVIDIA driver is installed") from error


@cache
def _load_cuda_libraries() -> None:
    if _CUDA not in ort.get_available_providers():
        raise DeviceError("this build of ONNX Runtime has no CUDA support")
    # Asking the driver first spares a till with no GPU from loading a gigabyte of libraries.
    if cuda_driver().cuInit(0) != 0:
        raise DeviceError("the NVIDIA driver finds no usable GPU")
    with redirect_stdout(io.StringIO()):  # it prints what it misses, which would break --json
        ort.preload_dlls()
