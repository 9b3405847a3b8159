"""What happens when the GPU is missing or fails. tests/benchmarks/cuda.py tries a real one."""

from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient

from edge_agent import DeviceError, ReleaseError, Verifier
from edge_agent.features.packing import blank
from edge_agent.features.pen import frontend
from edge_agent.release import runtime
from edge_agent.release.runtime import Device, Graph, gpu, ort
from edge_agent.service.routes.health import health_routes
from edge_agent.service.tokens import Rank
from tests.helpers.support import require, writer

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"


@pytest.fixture
def card(monkeypatch):
    """A driver, and a GPU that the CPU stands in for."""
    card = SimpleNamespace(libraries=True, broken=False, lengths=set())

    class Session(ort.InferenceSession):
        def __init__(self, onnx, options, providers, **rest):
            self.on_card = card.libraries and providers != [CPU]
            super().__init__(onnx, options, [CPU], **rest)

        def get_providers(self):
            return [CUDA] * self.on_card + [CPU]

        def run(self, outputs, inputs):
            if self.on_card:
                card.lengths.add(len(inputs["mask"]))
                if card.broken:
                    raise RuntimeError("CUDA failure 719")
            return super().run(outputs, inputs)

    monkeypatch.setattr(ort, "InferenceSession", Session)
    monkeypatch.setattr(ort, "get_available_providers", lambda: [CUDA, CPU])
    monkeypatch.setattr(ort, "preload_dlls", lambda: print("Failed to load libcublas"))
    monkeypatch.setattr(ort.OrtValue, "ortvalue_from_numpy", lambda array, _: array)
    driver = SimpleNamespace(cuInit=lambda _: 0)
    monkeypatch.setattr(runtime, "ctypes", SimpleNamespace(CDLL=lambda _: driver))
    monkeypatch.setattr(gpu, "unusable", None)
    monkeypatch.setattr(gpu, "fault", None)
    yield card
    runtime._load_cuda_libraries.cache_clear()


def health(till):
    app = FastAPI()
    app.include_router(health_routes(till))

    async def as_manager(scope, receive, send):
        await app(scope | {"caller": SimpleNamespace(rank=Rank.MANAGER)}, receive, send)

    return TestClient(as_manager).get("/health").json()


def test_missing_libraries_are_named_and_print_nothing(card, tmp_path, capsys):
    card.libraries = False
    with pytest.raises(DeviceError, match=r'pip install "\.\[cuda\]"'):
        Verifier(tmp_path, device="cuda")
    with Verifier(tmp_path) as till:
        assert till.models.get().matcher.device is Device.CPU
    assert "libraries did not load" in gpu.unusable
    assert capsys.readouterr().out == ""


def test_after_a_fault_the_cpu_gives_the_same_verdict_and_health_says_so(card, tmp_path):
    with Verifier(tmp_path, device="cuda") as till:
        till.enrol("c", writer(1).genuine[:5])
        before = till.score("c", writer(1).genuine[7])
        assert health(till) == {"status": "ok"}
        card.broken = True
        after = till.verify("c", writer(1).genuine[7])
        assert (after.decision, after.score) == (before.decision, pytest.approx(before.score))
        assert health(till)["status"] == "degraded"
        assert "CUDA failure 719" in health(till)["problems"][0]
    with Verifier(tmp_path, device="cuda") as till:
        assert till.models.get().matcher.device is Device.CPU


def test_bad_input_is_not_blamed_on_the_gpu(card, starter):
    inputs, model = blank(frontend, 1).inputs, starter.model
    graph = Graph(model.graphs["encoder"], Device.CUDA, inputs, model.weights)
    with pytest.raises(ReleaseError, match="failed to run"):
        graph.run(inputs | {"frames": np.zeros(3, np.float32)})
    assert (graph.device, gpu.fault) == (Device.CUDA, None)


def test_single_queries_reach_the_gpu_at_one_length(card, tmp_path):
    with Verifier(tmp_path, device="cuda") as till:
        till.enrol("c", writer(1).genuine[:5])
        card.lengths.clear()
        for number in (1, 2, 3):
            till.score("c", writer(number).forged[0])
    assert len(card.lengths) == 1


def test_the_gpu_benchmark_finds_nodes_that_run_on_the_cpu(till):
    require(find_spec("torch"), "torch")
    from tests.benchmarks.cuda import fallbacks

    found = fallbacks(till.models.get(), [writer(1), writer(2)], Device.CPU)
    assert all(any("Conv" in node for node in nodes) for nodes in found.values())
