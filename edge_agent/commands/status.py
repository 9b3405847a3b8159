"""status."""

import math
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from msgspec.structs import asdict

from broker.support.console import Json, plain, print_json
from broker.support.extras import has_extra
from edge_agent.commands import options as o
from edge_agent.errors import MissingKeyError
from edge_agent.federation.report import fleet_report
from edge_agent.release.file import starter_path
from edge_agent.release.runtime import Device, gpu
from edge_agent.sharing.report import group_report
from edge_agent.signatures.kinds import Modality
from edge_agent.store.files import count_customers, has_store
from edge_agent.store.store import Store
from edge_agent.till.models import ActiveModels
from edge_agent.till.recleaning import census
from edge_agent.till.retention import CLOCK_BEHIND, receipt_days, retention_days
from edge_agent.till.verifier import find_home

CLEANING_SECONDS = 5

Facts = dict[str, object]


def status(
    home: o.Home = None,
    model: o.ModelFile = None,
    device: o.ComputeDevice = Device.AUTO,
    clean: Annotated[
        bool, typer.Option("--clean", help="Clean all of an older version's picture references.")
    ] = False,
    json: Json = False,
) -> None:
    """Show the models, the device that runs them, and the store. It works without the key."""
    home = find_home(home)
    models = ActiveModels(home, model, device)
    stored, consenting = _store_facts(home, models, math.inf if clean else CLEANING_SECONDS)
    facts = {"version": version("tillsign"), "home": str(home), **stored}
    facts |= {"device": models.get().matcher.device, "why_no_gpu": gpu.unusable}
    facts |= {"model": models.get().release.name}
    described = {
        modality: _model_facts(models, modality)
        | {"allow_training": consenting.get(modality)}
        | fleet_report(home, modality)
        for modality in (Modality if has_extra("image") else [Modality.PEN])
    }
    group = facts.pop("group", None)
    if json:
        print_json(facts | described | {"group": group})
        return
    _print_facts(facts, "")
    for heading, lines in (*described.items(), ("group", group)):
        if not isinstance(lines, dict):
            continue
        print(f"\n{heading}")
        _print_facts(lines, "  ")


def _store_facts(
    home: Path, models: ActiveModels, seconds: float
) -> tuple[Facts, dict[Modality, int]]:
    """And how many agreed to training. It makes no store, whose key the service might not have."""
    if not has_store(home):
        none = {"customers": 0, "retention_days": 0, "warnings": ["this home has no store yet"]}
        return none, dict.fromkeys(Modality, 0)
    try:
        store = Store(home)
    except MissingKeyError as error:
        warnings = [f"without the key, the store was not checked: {error}"]
        return {
            "customers": count_customers(home),
            "retention_days": None,
            "warnings": warnings,
        }, {}
    with store:
        warnings = [
            f"customer {name!a} has the same id as another, in another spelling; erase one"
            for name in store.customers.namesakes()
        ]
        warnings += [CLOCK_BEHIND] * (store.visits.now() is None)
        facts = {"customers": len(store.customers), "retention_days": retention_days(store)}
        facts |= {"receipts": len(store.receipts), "receipt_days": receipt_days(store)}
        doubted, unchecked = census(store, models, seconds)
        facts |= {"to_enrol_anew": len(doubted), "not_yet_cleaned": unchecked}
        if doubted:
            warnings.append(f"some references, such as those of {doubted[0]!a}, may hold print")
        consenting = {modality: store.customers.count_consenting(modality) for modality in Modality}
        return {**facts, "warnings": warnings, "group": group_report(store)}, consenting


def _model_facts(models: ActiveModels, modality: Modality) -> Facts:
    loaded = models.get(modality)
    manifest, warnings = loaded.release.manifest, []
    if loaded.path == starter_path(modality):
        warnings.append("the starter model comes from research corpora with no commercial licence")
    if not manifest.calibration.forgeries_measured:
        warnings.append("the skilled-forgery rate is unmeasured, so accept is conservative")
    return {
        "model": loaded.release.name,
        "file": str(loaded.path),
        "trained_on": ", ".join(manifest.provenance.corpora),
        **asdict(models.policy(loaded, {})),
        "warnings": warnings,
    }


def _print_facts(facts: Facts, indent: str) -> None:
    for name, entry in facts.items():
        for line in entry if isinstance(entry, list) else [entry]:
            if line is not None:
                print(f"{indent}{name}: {plain(str(line))}")
