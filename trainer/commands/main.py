"""The entry point of `tillsign-trainer`."""

from broker.support import console
from trainer.commands import (
    corpus,
    demo,
    federation,
    field,
    finder,
    hub,
    models,
    operating,
    releases,
    reproduce,
    tune,
)

app = console.new_app("Train, evaluate and federate tillsign's models.")
for command in (
    demo.demo,
    models.train,
    tune.tune,
    models.export,
    models.evaluate,
    federation.coordinate,
    federation.simulate,
    field.field,
    field.population,
    operating.policy,
    operating.console,
    hub.backup,
):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")
app.add_typer(finder.app, name="finder")
app.add_typer(hub.app, name="groups")
app.add_typer(releases.app, name="releases")
app.add_typer(reproduce.app, name="reproduce")


def main() -> None:
    console.run(app)
