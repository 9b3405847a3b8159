"""inspect."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from broker.support.console import Json, plain, print_json
from broker.support.files import write_atomically
from edge_agent.capture import picture
from edge_agent.capture.read import read_signature
from edge_agent.commands import options as o
from edge_agent.errors import CaptureError
from edge_agent.features.pen.rate import inferred_rate
from edge_agent.release.runtime import Device
from edge_agent.signatures.image import Finding, ImageSignature
from edge_agent.signatures.kinds import Kind, Modality
from edge_agent.signatures.pen import PenSignature
from edge_agent.signatures.search import findings_of
from edge_agent.signatures.signature import Signature, as_modality
from edge_agent.till.models import ActiveModels
from edge_agent.till.verifier import find_home


def inspect(
    file: Annotated[str, typer.Argument(help="A captured signature, or a document.")],
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the ink that would be kept, as PNGs.")
    ] = None,
    home: o.Home = None,
    model: o.ModelFile = None,
    format: o.Format = None,
    y_up: o.YUp = None,
    time_unit: o.TimeUnit = None,
    aspect: o.Aspect = None,
    rate: o.Rate = None,
    page: o.Page = None,
    region: o.Region = None,
    json: Json = False,
) -> None:
    """Show what a file decodes to, and where a document is signed."""
    signature = read_signature(file, format, y_up, time_unit, aspect, page, region, rate)
    kept, problem = [], None
    try:
        kept = [ActiveModels(find_home(home), model, Device.CPU).usable(signature)]
    except CaptureError as error:
        problem = str(error)
    findings = findings_of(kept[0]) if kept else []
    kept += findings[0].others if findings else ()
    facts: dict[str, object] = {"kind": signature.kind.modality, "format": signature.format}
    if isinstance(signature, ImageSignature):
        facts |= _of_picture(signature, findings)
    else:
        facts |= _of_pen(signature)
    facts |= {"problem": problem} | ({"saved": _save(kept, save, Path(file).stem)} if save else {})
    if json:
        print_json(facts)
        return
    for name, value in facts.items():
        if value is not None:
            print(f"{name}: {len(value) if isinstance(value, list) else plain(str(value))}")
        for finding in findings if name == "signatures" else ():
            print(f"  {finding.place}{f' (in doubt: {finding.doubt})' * bool(finding.doubt)}")


def _of_picture(signature: ImageSignature, findings: list[Finding]) -> dict[str, object]:
    assert signature.source
    width, height = signature.source.size
    found = [msgspec.to_builtins(f.place) | {"doubt": f.doubt or None} for f in findings]
    return {"width": width, "height": height, "pages": signature.source.pages, "signatures": found}


def _of_pen(signature: PenSignature) -> dict[str, object]:
    time = signature.time if signature.has_time else None
    return {
        "points": len(signature.xy),
        "has_rhythm": Kind.RHYTHM in signature.kind.ladder,
        "has_time": signature.has_time,
        "has_pressure": signature.has_pressure,
        "duration_ms": None if time is None else float(time.max() - time.min()),
        "rate": signature.rate,
        "inferred_rate": round(inferred_rate([signature]))
        if signature.kind is Kind.RHYTHM
        else None,
        "y_up": signature.y_up,
        "aspect": signature.aspect,
        "strokes": [stroke.tolist() for stroke in signature.strokes],
    }


def _save(kept: list[Signature], folder: Path, stem: str) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{stem}.signature-{number}.png" for number in range(1, len(kept) + 1)]
    for path, signature in zip(paths, kept, strict=True):
        drawn = as_modality(signature, Modality.IMAGE)
        assert isinstance(drawn, ImageSignature)
        write_atomically(path, picture.encode(drawn), private=True)
    return list(map(str, paths))
