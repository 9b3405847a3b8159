"""coordinate and simulate."""

import logging
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import replace
from rich.live import Live

from broker.commands import FLEET, Fleet
from broker.fleet.folder import Folder
from broker.protocol.credentials import load_endpoint
from broker.protocol.messages import Training
from broker.support.console import Json, print_json, stop_on_signals
from broker.support.errors import TillsignError
from broker.support.files import exclusive, write_atomically
from edge_agent.commands.options import ComputeDevice
from edge_agent.release.file import Release, load_release, starter_path
from edge_agent.release.runtime import Device
from edge_agent.signatures.kinds import Modality
from trainer.commands import options as o
from trainer.coordinator import monitor, privacy
from trainer.coordinator.console.metrics import FleetMetrics
from trainer.coordinator.console.viewer import Viewer
from trainer.coordinator.coordinator import Coordinator
from trainer.coordinator.field import LEAST_TILLS
from trainer.coordinator.hub import open_hub
from trainer.coordinator.ledger import Ledger, Summary
from trainer.coordinator.rollout import targets
from trainer.coordinator.rounds import Rounds
from trainer.coordinator.settings import Settings
from trainer.coordinator.sharing.intake import Limits
from trainer.coordinator.strategies import STRATEGIES, AnyStrategy, choose
from trainer.coordinator.volunteers import Volunteers
from trainer.corpus.read import read_corpora
from trainer.corpus.synthetic import synthetic_writers
from trainer.corpus.writers import in_modality, modality_of
from trainer.reports import pages
from trainer.simulation.roles import assign_drills, assign_roles
from trainer.simulation.scenario import (
    DRILL_ROUNDS,
    RoundResult,
    first_release,
    run_scenario,
    synthetic_fleet,
)

log = logging.getLogger(__name__)

DEFAULT, TRAINING = Settings(), Training()

Epochs = Annotated[int | None, typer.Option(help="On a till.", show_default="1, or by network")]
BatchSize = Annotated[
    int | None,
    typer.Option(help="For each step.", show_default="1 episode, or by network"),
]
CentralEpochs = Annotated[int, typer.Option(help="Epochs on the volunteers in each round.")]
StrategyName = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help=f"How updates are combined: {', '.join(STRATEGIES)}.",
        show_default="fedavg; fedavgm with no volunteers",
    ),
]
Options = Annotated[
    list[str] | None, typer.Option(metavar="NAME=VALUE", help="Any option of the strategy.")
]
Proximal = Annotated[float | None, typer.Option(help="fedprox's mu.", show_default="0.1")]
Trim = Annotated[float | None, typer.Option(help="trimmed-mean's share.", show_default="0.2")]
ServerRate = Annotated[
    float | None, typer.Option(help="The server's step.", show_default="fedadam 0.003; fedavgm 1")
]
MaxNorm = Annotated[
    float | None, typer.Option(help="Longer updates are refused.", show_default="2, or by network")
]
Noise = Annotated[float, typer.Option(help="Differential privacy's noise, over --max-norm.")]
SurveyEvery = Annotated[int, typer.Option(help="Rounds for each model that the drills judge.")]
Quantise = Annotated[bool, typer.Option(help="Tills send 4 bits a weight, not 32.")]


def _given(**values: object) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _strategy(
    name: str | None, volunteers: bool, options: list[str] | None, **named: float | None
) -> AnyStrategy:
    name = name or ("fedavg" if volunteers else "fedavgm")
    pairs = (option.partition("=") for option in options or [])
    return choose(name, _given(**named) | {key.replace("-", "_"): text for key, _, text in pairs})


def _starting_releases(
    ledgers: dict[Modality, Ledger], models: list[Path], drills: bool
) -> dict[Modality, Release]:
    """For each model that is to have rounds."""
    given = [load_release(path) for path in models]
    starts = {release.model.spec.modality: release for release in given}
    if len(starts) < len(given):
        raise TillsignError("give --model once for the pen, and once for pictures, at most")
    for modality, ledger in ledgers.items():
        if issued := ledger.releases():
            if modality in starts and starts[modality].name not in {e.name for e in issued}:
                state = ledger.path.parent
                raise TillsignError(
                    f"{state} started from another model; drop --model to resume, and ship the "
                    "new one with releases publish"
                )
            starts[modality] = ledger.release(targets(ledger)[1].number)
    if drills and (first := next(iter(ledgers))) not in starts:
        starts[first] = load_release(starter_path(first))
    if not starts:
        raise TillsignError("the first run needs --drills, or --model with a release from export")
    return starts


def _volunteers(
    starts: dict[Modality, Release], corpora: list[Path], device: Device
) -> dict[Modality, Volunteers]:
    """A lone model gets every writer. Of two, each gets those of its modality, if there are any."""
    writers = read_corpora(corpora).writers if corpora else []
    shares = {m: [w for w in writers if len(starts) == 1 or modality_of([w]) is m] for m in starts}
    return {m: Volunteers(starts[m], own, device) for m, own in shares.items() if own}


def coordinate(
    corpus: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="The volunteers. Repeatable.", show_default="none"),
    ] = None,
    model: Annotated[
        list[Path] | None,
        typer.Option(help="A release to start from: a pen's, a picture's, or one of each."),
    ] = None,
    drills: Annotated[
        bool, typer.Option("--drills", help="Run rounds on the tills' drills, with no volunteers.")
    ] = False,
    fleet: Fleet = FLEET,
    state: o.State = o.STATE,
    rounds: Annotated[
        int | None, typer.Option(min=0, help="Stop when this many are complete, over all runs.")
    ] = None,
    devices: Annotated[int, typer.Option(help="The most tills in a round.")] = DEFAULT.tills,
    quorum: Annotated[int, typer.Option(help="The fewest updates that count.")] = DEFAULT.quorum,
    deadline: Annotated[
        float, typer.Option(help="Seconds for tills to answer.")
    ] = DEFAULT.deadline,
    interval: Annotated[float, typer.Option(help="Seconds between rounds.")] = DEFAULT.interval,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: o.LearningRate = TRAINING.learning_rate,
    central_epochs: CentralEpochs = DEFAULT.central_epochs,
    strategy: StrategyName = None,
    option: Options = None,
    proximal: Proximal = None,
    trim: Trim = None,
    server_rate: ServerRate = None,
    max_norm: MaxNorm = None,
    max_count: Annotated[
        int, typer.Option(help="The most signatures that a till counts for.")
    ] = TRAINING.max_count,
    noise: Noise = 0.0,
    quantise: Quantise = TRAINING.quantised,
    survey_every: SurveyEvery = DEFAULT.survey_every,
    least_tills: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Whose drills it takes to pass a model, or loosen a threshold.",
            show_default="a fifth, from 5 to 50",
        ),
    ] = None,
    max_changes: Annotated[
        int, typer.Option(min=0, help="A till's erasures, replacements and fraud holds in a day.")
    ] = Limits.changes,
    max_megabytes: Annotated[
        int, typer.Option(min=1, help="The disk that one till's shared records may take.")
    ] = Limits.megabytes,
    metrics_host: str = "127.0.0.1",
    metrics_port: Annotated[int, typer.Option(min=0, max=65535, help="0 for none.")] = 9464,
    console_host: Annotated[str, typer.Option(help="Beyond loopback it needs TLS.")] = "127.0.0.1",
    console_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="0 for none.", show_default="8480")
    ] = None,
    console_certificate: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A TLS certificate chain and its key, as PEM."),
    ] = None,
    device: ComputeDevice = Device.AUTO,
) -> None:
    """Relay for the groups. With --model, --corpus or --drills, also run rounds and surveys."""
    chosen = _strategy(
        strategy,
        bool(corpus),
        option,
        proximal=proximal,
        trim=trim,
        server_rate=server_rate,
        noise=noise or None,
    )
    given = _given(epochs=epochs, batch_size=batch_size, max_norm=max_norm, max_count=max_count)
    given |= _given(learning_rate=learning_rate, quantised=quantise)
    folder = Folder(fleet)
    folder.require(folder.credentials)
    if not (learning := bool(corpus or model or drills)) and rounds is not None:
        raise TillsignError("a hub with no --model, --corpus or --drills runs no --rounds")
    first = Modality(load_endpoint(folder.credentials).modality)
    with ExitStack() as stack:
        stack.enter_context(exclusive(state / "lock", "coordinator"))
        ledgers = {}
        for modality in sorted(Modality, key=lambda each: each is not first):
            ledger = Ledger(state, create=True, second=modality is not first)
            ledgers[modality] = stack.enter_context(closing(ledger))
            ledger.set_modality(modality)
        hub = stack.enter_context(open_hub(folder, state, Limits(max_changes, max_megabytes)))
        starts = _starting_releases(ledgers, model or [], drills) if learning else {}
        volunteers, logic = _volunteers(starts, corpus or [], device), {}
        for modality, start in starts.items():
            settings = Settings(
                replace(start.model.spec.network.traits.training, **given),
                chosen,
                tills=devices,
                quorum=quorum,
                deadline=deadline,
                interval=interval,
                central_epochs=central_epochs,
                survey_every=survey_every,
                least_tills=least_tills,
            )
            if settings.noise:
                logging.warning("each round costs epsilon %.3g", privacy.epsilon([settings.noise]))
            logic[modality] = Rounds(volunteers.get(modality), settings)
            logic[modality].prepare(ledgers[modality], start)
        if not learning:
            log.info("with no --model, --corpus or --drills, this hub runs no rounds")
        one, other = ((ledger, logic.get(modality)) for modality, ledger in ledgers.items())
        coordinator = Coordinator(hub, *one, other)
        viewer = Viewer(folder, state, hub.roster, lambda: coordinator.snapshot)
        if metrics_port:
            of_hub = monitor.HubMetrics(viewer.latest, hub.groups)
            monitor.serve_metrics(metrics_host, metrics_port, of_hub, FleetMetrics(viewer))
        if console_port != 0:
            from edge_agent.service.tls import Certificate  # these load a web framework
            from trainer.coordinator.console.server import serving

            tls = Certificate(console_certificate) if console_certificate else None
            stack.enter_context(serving(viewer, console_host, console_port, tls))
        if sys.stdout.isatty():
            logging.disable(logging.INFO)
            stack.enter_context(Live(get_renderable=lambda: monitor.render(coordinator.snapshot)))

        def enough(history: list[Summary]) -> bool:
            return rounds is not None and sum(summary.completed for summary in history) >= rounds

        coordinator.run(stop_on_signals(), enough)


def simulate(
    agents: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=200,
            help="Tills, each a process.",
            show_default="3; with --drills, by corpus",
        ),
    ] = None,
    rounds: Annotated[
        int | None, typer.Option(min=1, show_default=f"3; with --drills, {DRILL_ROUNDS}")
    ] = None,
    drills: Annotated[
        bool, typer.Option("--drills", help="The writers are staff in drills, and none volunteers.")
    ] = False,
    survey_every: Annotated[
        int | None, typer.Option(min=1, help="With --drills.", show_default="once, at the end")
    ] = None,
    corpus: Annotated[
        list[Path] | None, typer.Option(metavar="PATH", show_default="synthetic writers")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A release to start from.", show_default="a new one")
    ] = None,
    start_epochs: Annotated[
        int | None,
        typer.Option(
            min=0, max=100, help="To train the new one.", show_default="20, or 0 if synthetic"
        ),
    ] = None,
    forgeries: Annotated[
        bool, typer.Option("--forgeries", help="Tills hold their customers' forgeries too.")
    ] = False,
    fold: Annotated[int, typer.Option(min=0, max=3, help="The test writers.")] = 0,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: o.LearningRate = TRAINING.learning_rate,
    central_epochs: CentralEpochs = DEFAULT.central_epochs,
    strategy: StrategyName = None,
    option: Options = None,
    max_norm: MaxNorm = None,
    noise: Noise = 0.0,
    quantise: Quantise = TRAINING.quantised,
    seed: o.Seed = 0,
    embedded: Annotated[
        bool, typer.Option("--embedded", help="Use amqtt even where Mosquitto is installed.")
    ] = False,
    out: o.Out = Path("runs/simulation"),
    device: ComputeDevice = Device.AUTO,
    json: Json = False,
) -> None:
    """Split writers among real agents on a real broker, and plot the error by round."""
    logging.disable(logging.INFO)
    named = load_release(model) if model else None
    given = _given(epochs=epochs, batch_size=batch_size, max_norm=max_norm)
    given |= _given(learning_rate=learning_rate, quantised=quantise)
    chosen, rounds = (
        _strategy(strategy, not drills, option, noise=noise or None),
        rounds or (DRILL_ROUNDS if drills else 3),
    )
    if rounds % (survey_every := survey_every or rounds):
        raise TillsignError("--rounds must be a multiple of --survey-every")
    if corpus:
        writers = read_corpora(corpus).writers
    else:
        writers = synthetic_fleet(agents or (LEAST_TILLS if drills else 3), seed, drills)
    writers = in_modality(writers, named.model.spec.modality if named else modality_of(writers))
    if drills:
        roles = assign_drills(writers, agents, fold, seed)
    else:
        roles = assign_roles(writers, agents or 3, fold)
    settings = Settings(
        replace(named.model.spec.network.traits.training if named else TRAINING, **given),
        chosen,
        tills=len(roles.tills),
        quorum=len(roles.tills),
        interval=0,
        central_epochs=central_epochs,
        seed=seed,
        survey_every=survey_every,
        least_tills=len(roles.tills) if len(roles.tills) < LEAST_TILLS else None,
    )
    spent = privacy.epsilon([settings.noise] * rounds) if settings.noise else None
    if start_epochs is None:
        start_epochs = 20 if corpus else 0
    # With drills there are no volunteers, so a new model knows only made-up writers.
    known = roles.volunteers or in_modality(
        synthetic_writers(12, seed + 1, 12, 8), modality_of(writers)
    )
    start = named or first_release(known, start_epochs, seed, device)

    def show(result: RoundResult) -> None:
        print(
            f"round {result.round}: {result.updates} updates, test EER {result.eer_trained:.1%}; "
            f"{result.note}",
            file=sys.stderr if json else sys.stdout,
            flush=True,
        )

    report = run_scenario(
        roles,
        start,
        settings,
        rounds,
        forgeries=forgeries,
        device=device,
        embedded=embedded,
        progress=show,
    )
    synthetic = all(writer.synthetic for writer in roles.test)
    results = msgspec.to_builtins(report) | {"epsilon": spent, "synthetic": synthetic}
    write_atomically(out / "results.json", msgspec.json.encode(results))
    write_atomically(out / "rounds.html", pages.page("tillsign simulation", report.chart()))
    if json:
        print_json(results)
    else:
        print(f"Test EER {report.eer_before:.1%} before, {report.eer_after:.1%} as released.")
        for name, old, new in (
            ("Genuine", report.genuine_accepted_before, report.genuine_accepted_after),
            ("Forgeries", report.forgeries_accepted_before, report.forgeries_accepted_after),
        ):
            if old is not None and new is not None:
                print(f"{name} accepted: {old:.1%} before, {new:.1%} as released.")
        print(f"Plot: {out / 'rounds.html'}")
