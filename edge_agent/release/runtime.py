"""Run ONNX graphs on the CPU or CUDA. This is the only module that imports ONNX Runtime."""

import ctypes
import os
from collections.abc import Mapping
from enum import StrEnum
from functools import cache
from typing import Any

import numpy as np

from edge_agent.errors import DeviceError, ReleaseError

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, at the import below

import onnxruntime as ort

ort.disable_telemetry_events()
ort.set_default_logger_severity(4)  # failures reach the user as exceptions, not as red text

Arrays = Mapping[str, np.ndarray]

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Graph:
    """A loaded graph. `constants` are inputs that never change, and stay on the device."""

    def __init__(self, onnx: bytes, device: Device = Device.CPU, constants: Arrays | None = None):
        options = ort.SessionOptions()
        # These graphs are too small to gain from threads, and a till has other work to do.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every length
        cuda = (_CUDA, {"cudnn_conv_algo_search": "HEURISTIC", "use_tf32": "0"})
        providers = [cuda, _CPU] if device is Device.CUDA else [_CPU]
        try:
            self._session = ort.InferenceSession(onnx, options, providers, enable_fallback=0)
            self._constants = {
                name: value
                if device is Device.CPU
                else ort.OrtValue.ortvalue_from_numpy(value, "cuda")
                for name, value in (constants or {}).items()
            }
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ReleaseError(f"the model cannot be loaded: {error}") from error
        self.device = device
        self._inputs = {given.name for given in self._session.get_inputs()}
        self.outputs: list[str] = [output.name for output in self._session.get_outputs()]

    def run(self, inputs: Arrays) -> list[Any]:
        """Inputs that the graph does not take are left out."""
        try:
            if self.device is Device.CUDA:
                return self.run_bound(inputs)
            results: list[Any] = self._session.run(
                self.outputs, self._constants | self._taken(inputs)
            )
        except Exception as error:
            raise ReleaseError(f"the model failed to run: {error}") from error
        return results

    def run_bound(self, inputs: Arrays) -> list[Any]:
        """With I/O binding: the inputs go to the device once, and only the outputs come back."""
        binding = self._session.io_binding()  # one for each run, since threads share a graph
        held = {name: np.ascontiguousarray(array) for name, array in self._taken(inputs).items()}
        for name, value in (self._constants | held).items():
            on_host = isinstance(value, np.ndarray)
            (binding.bind_cpu_input if on_host else binding.bind_ortvalue_input)(name, value)
        for name in self.outputs:
            binding.bind_output(name, self.device.value)
        self._session.run_with_iobinding(binding)
        results: list[Any] = binding.copy_outputs_to_cpu()
        return results

    def _taken(self, inputs: Arrays) -> dict[str, np.ndarray]:
        return {name: array for name, array in inputs.items() if name in self._inputs}

    @property
    def on_cuda(self) -> bool:
        return _CUDA in self._session.get_providers()


def load_graph(
    onnx: bytes, device: Device, warm_up: Arrays, constants: Arrays | None = None
) -> Graph:
    """Load a graph on `device`. CUDA counts as working only once `warm_up` has run on it."""
    if device is not Device.CPU:
        try:
            return _load_on_cuda(onnx, warm_up, constants)
        except (DeviceError, ReleaseError) as error:
            if device is Device.CUDA:
                raise DeviceError(f"CUDA does not work here: {error}") from error
    return Graph(onnx, Device.CPU, constants)


def _load_on_cuda(onnx: bytes, warm_up: Arrays, constants: Arrays | None) -> Graph:
    _load_cuda_libraries()
    graph = Graph(onnx, Device.CUDA, constants)
    graph.run(warm_up)
    if not graph.on_cuda:
        raise DeviceError('its libraries did not load; install them with pip install ".[cuda]"')
    return graph


@cache
def _load_cuda_libraries() -> None:
    if _CUDA not in ort.get_available_providers():
        raise DeviceError("this build of ONNX Runtime has no CUDA support")
    # Asking the driver first spares a till with no GPU from loading a gigabyte of libraries.
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError as error:
        raise DeviceError("no NVIDIA driver is installed") from error
    if driver.cuInit(0) != 0:
        raise DeviceError("the NVIDIA driver finds no usable GPU")
    ort.preload_dlls()
