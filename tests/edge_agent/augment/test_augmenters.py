import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d
from scipy.stats import genextreme, kstest

from edge_agent import Modality, Verifier
from edge_agent.augment import duplicator, filter
from edge_agent.augment.augmenters import Augmentation, AugmenterName, augmenter_of
from edge_agent.matchers.loading import load_matcher
from edge_agent.release.file import Release, load_release, starter_path
from edge_agent.signatures.signature import as_modality
from tests.helpers.support import writer

CASES = [(Modality.PEN, AugmenterName.PEN), (Modality.IMAGE, AugmenterName.DUPLICATOR)]


@pytest.mark.parametrize(("modality", "name"), CASES)
def test_a_duplicate_differs_from_its_original_less_than_a_stranger_does(modality, name):
    matcher, augmenter = (
        load_matcher(load_release(starter_path(modality)).model),
        augmenter_of(name),
    )
    original, stranger = (as_modality(writer(n).genuine[0], modality) for n in (1, 2))
    once, again = (
        augmenter.duplicate(original, augmenter.DEFAULTS, np.random.default_rng(0)) for _ in "12"
    )
    gaps = matcher.mutual_gaps(matcher.embed([original, once, again, stranger], original.kind))
    assert 2 * gaps[1, 2] < gaps[0, 1] < gaps[0, 3]


@pytest.mark.parametrize(("modality", "name"), CASES)
def test_only_a_small_enrolment_is_filled_out_and_always_alike(tmp_path, modality, name):
    plain = load_release(starter_path(modality))
    augmentation = Augmentation(name, augmenter_of(name).DEFAULTS, duplicates=3)
    Release(model := plain.model.with_augmentation(augmentation), plain.manifest).save(
        tmp_path / "model"
    )
    own = [as_modality(signature, modality) for signature in writer(1).genuine[:6]]
    sizes = [len(load_matcher(model).template(own[:n], own[0].kind).embeddings) for n in (1, 3, 4)]
    assert sizes == [4, 12, 4]
    with Verifier(tmp_path, tmp_path / "model") as till:
        till.enrol("c", own[:2])
        stored = till.score("c", own[5]).score
        till.store.database.query("DELETE FROM templates")
        assert till.score("c", own[5]).score == pytest.approx(stored, abs=1e-4)


def test_the_filter_is_scipys():
    features = np.random.default_rng(0).random((1, 64), np.float32)
    smoothed = filter.duplicate(features, {"sigma": (0.7, 0.7)}, np.random.default_rng(0))
    np.testing.assert_allclose(smoothed, gaussian_filter1d(features, 0.7), atol=1e-5)


def test_pieces_move_by_extreme_value_draws():
    draws = duplicator._extreme_value(np.random.default_rng(0), -0.5, np.full(4000, 20), 40)
    assert kstest(draws, genextreme(0.5, 40, 20).cdf).pvalue > 0.05
