"""Made-up paperwork, and training a finder on it."""

import numpy as np
import pytest
import torch
from PIL import ImageFont

from edge_agent.release.file import FinderCard, Provenance
from edge_agent.release.runtime import Graph
from edge_agent.signatures.boxes import Box
from edge_agent.signatures.locating import located
from tests.helpers.pictures import saved
from tests.helpers.support import writer
from trainer.corpus.writers import FOLDS
from trainer.finder.export import graph_of
from trainer.finder.networks import Locator, new_networks
from trainer.finder.run import load_run, save_run
from trainer.finder.train import Recipe, train_finder
from trainer.paperwork import forms
from trainer.paperwork.camera import photograph, scan
from trainer.paperwork.supplies import Supplies, inks_of, read_scans


@pytest.fixture(scope="module")
def supplies(tmp_path_factory):
    font = tmp_path_factory.mktemp("fonts") / "font.ttf"
    font.write_bytes(ImageFont.load_default(9).font_bytes)
    return Supplies([inks_of([writer(1)])], [font], [font])


@pytest.mark.parametrize("form", [forms.cheque, forms.receipt, forms.delivery_note, forms.letter])
@pytest.mark.parametrize("capture", [scan, photograph])
def test_a_pages_truth_is_where_its_ink_went(supplies, form, capture):
    sheet = form(np.random.default_rng(1), supplies)
    sheet.sign(sheet.fields[0])
    sheet.pen, darkness = 1, sheet.darkness()
    pages = []
    for shown in (darkness, sheet.marks):
        sheet.rng, sheet.darkness = np.random.default_rng(2), shown.copy
        pages.append(capture(sheet).turned())
    ys, xs = np.nonzero(pages[0].pixels + 25.0 < pages[1].pixels)
    inked = Box(xs.min(), ys.min(), np.ptp(xs), np.ptp(ys))
    assert inked.overlap(pages[0].box(sheet.signatures[0])) > 0.8


def test_pages_that_share_a_signer_share_a_fold(tmp_path):
    (tmp_path / "pages").mkdir()
    rows = ["page,left,top,width,height,signer"]
    for number in range(12):
        (tmp_path / "pages" / f"p{number}.png").write_bytes(saved(np.zeros((9, 9), np.uint8)))
        rows += [f"p{number},1,1,4,4,{signer}" for signer in (number, number + 1) if number < 6]
    (tmp_path / "signatures.csv").write_text("\n".join(rows))
    folds = [read_scans(tmp_path, [fold]) for fold in range(FOLDS)]
    assert sorted(sum(bool(page.boxes) for page in fold) for fold in folds) == [0, 0, 0, 6]
    assert sum(map(len, folds)) == 12


def test_the_locators_loss_leads_to_the_box_that_the_till_reads():
    answers = torch.zeros(1, 5, 14, 20, requires_grad=True)
    locator, optimiser = Locator(), torch.optim.Adam([answers], 0.2)
    for _ in range(60):
        optimiser.zero_grad()
        locator.loss(answers, torch.tensor([[[0.5, 0.25, 0.9, 0.75]]])).backward()
        optimiser.step()
    box, _ = located(answers[0].detach().numpy(), (100, 200), 0.6)[0]
    assert box.overlap(Box(100, 25, 80, 50)) > 0.9


def test_training_changes_every_network_and_exports(supplies, tmp_path):
    networks, card = new_networks(), FinderCard(Provenance([], {}, [], []), [], [])
    recipe = Recipe(steps=1, batch=2)
    train_finder(networks, supplies, recipe, "cpu", 0, lambda _: save_run(tmp_path, networks, card))
    trained, _ = load_run(tmp_path)
    for name, fresh in new_networks().items():
        assert not torch.equal(next(fresh.parameters()), next(trained[name].parameters()))
    glance, view = trained["glance"], torch.rand(1, 1, 128, 256)
    (answer,) = Graph(graph_of(glance)).run({"darkness": view.numpy()})
    assert answer == pytest.approx(glance(view).numpy(), abs=0.05)
