"""The entry point of `tillsign-trainer`."""

from broker import console
from trainer.commands import corpus, demo, models

app = console.new_app("Train, evaluate and federate tillsign's models.")
for command in (demo.demo, models.train, models.export, models.evaluate):
    app.command()(command)
app.add_typer(corpus.app, name="corpus")


def main() -> None:
    console.run(app)
