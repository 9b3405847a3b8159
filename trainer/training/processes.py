"""The processes that share a training run: those of `torchrun`, or this one alone."""

import atexit
import os
from dataclasses import dataclass

import torch
from torch import distributed, nn

from edge_agent.errors import DeviceError
from edge_agent.release.runtime import Device


@dataclass(frozen=True)
class Processes:
    device: str
    rank: int = 0
    count: int = 1

    @property
    def leads(self) -> bool:
        """One process saves and validates for all."""
        return self.rank == 0

    def share(self, module: nn.Module) -> nn.Module:
        """The module, with its gradients averaged over the processes."""
        return nn.parallel.DistributedDataParallel(module) if self.count > 1 else module


def join_processes(device: Device) -> Processes:
    if device is Device.CUDA and not torch.cuda.is_available():
        raise DeviceError("CUDA does not work here: torch finds no GPU, or is a CPU build")
    where = "cuda" if device is not Device.CPU and torch.cuda.is_available() else "cpu"
    if not distributed.is_torchelastic_launched():
        return Processes(where)
    if not distributed.is_initialized():
        if where == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        distributed.init_process_group("nccl" if where == "cuda" else "gloo")
        atexit.register(distributed.destroy_process_group)
    return Processes(where, distributed.get_rank(), distributed.get_world_size())
