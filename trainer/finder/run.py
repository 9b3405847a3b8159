"""A finder's training on disk: one safetensors file, with its card in the header."""

from pathlib import Path

import msgspec
import safetensors.torch
from torch import nn

from broker.support.errors import TillsignError
from broker.support.files import write_atomically
from edge_agent.release.file import FinderCard
from trainer.finder.networks import Network, new_networks

FILE = "finder.safetensors"


def save_run(folder: Path, networks: dict[str, Network], card: FinderCard) -> None:
    weights = {n: w.cpu().contiguous() for n, w in nn.ModuleDict(networks).state_dict().items()}
    header = {"card": msgspec.json.encode(card).decode()}
    write_atomically(folder / FILE, safetensors.torch.save(weights, header))


def load_run(folder: Path) -> tuple[dict[str, Network], FinderCard]:
    if not (path := folder / FILE).exists():
        raise TillsignError(f"{folder} holds no finder: it has no {FILE}")
    networks = new_networks()
    try:
        with safetensors.safe_open(path, "pt") as file:
            card = msgspec.json.decode(file.metadata()["card"], type=FinderCard)
        nn.ModuleDict(networks).load_state_dict(safetensors.torch.load_file(path))
    except (safetensors.SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise TillsignError(f"{path} is damaged: {error}") from error
    return networks, card
