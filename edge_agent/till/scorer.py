"""Match queries with their customers' templates, and decide by the policy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from msgspec.structs import asdict

from edge_agent.features.sketch import like_references
from edge_agent.matchers.verdict import Verdict, at_best_review, decide
from edge_agent.release.calibration import Policy
from edge_agent.signatures.image import ImageSignature
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature
from edge_agent.store.enrolment import Enrolment
from edge_agent.till.models import ActiveModels, Loaded
from edge_agent.till.templates import Templates


class Scorer:
    def __init__(self, models: ActiveModels, templates: Templates, rates: dict[str, float]):
        """`rates` are those of a release's policy that this till overrides."""
        self._models, self._templates, self._rates = models, templates, rates

    def score(
        self,
        claims: Sequence[tuple[Enrolment, Signature]],
        keep: bool,
        stricter: Policy | None = None,
    ) -> list[Verdict]:
        return [verdict for verdict, _ in self.match(claims, keep, stricter)]

    def match(
        self,
        claims: Sequence[tuple[Enrolment, Signature]],
        keep: bool,
        stricter: Policy | None = None,
    ) -> list[tuple[Verdict, Signature]]:
        """Each verdict, and its query as it was matched: turned, and without stray taps."""
        models = {
            modality: self._models.get(modality)
            for modality in {q.kind.modality for _, q in claims}
        }
        by_kind: dict[Kind, list[int]] = defaultdict(list)
        for index, (enrolment, query) in enumerate(claims):
            calibration = models[query.kind.modality].release.manifest.calibration
            by_kind[calibration.usable(enrolment.record.kind, query.kind)].append(index)
        verdicts = {}
        for kind, indices in by_kind.items():
            loaded = models[kind.modality]
            policy = self.policy(loaded.release.manifest.policy, stricter)
            enrolments, queries = zip(*(claims[index] for index in indices), strict=True)
            templates = [self._templates.get(e, kind, loaded, keep) for e in enrolments]
            queries = tuple(
                like_references(template.sketch, query)
                for template, query in zip(templates, queries, strict=True)
            )
            matches = loaded.matcher.compare_many(templates, queries, kind)
            for index, query, match in zip(indices, queries, matches, strict=True):
                record = claims[index][0].record
                verdict = decide(match, kind, record, loaded.release, policy)
                if kind is Kind.SHAPE and (why := _only_ink(record.kind, claims[index][1], loaded)):
                    verdict = at_best_review(verdict, why)
                if isinstance(query, ImageSignature) and (finding := query.finding):
                    verdict = replace(verdict, place=finding.place)
                    if finding.doubt:
                        verdict = at_best_review(verdict, finding.doubt)
                verdicts[index] = verdict, query
        return [verdicts[index] for index in range(len(claims))]

    def policy(self, shipped: Policy, stricter: Policy | None) -> Policy:
        policy = Policy(**asdict(shipped) | self._rates) if self._rates else shipped
        return policy.tightened(stricter) if stricter else policy


def _only_ink(enrolled: Kind, query: Signature, loaded: Loaded) -> str | None:
    """Why a match of shape alone is not enough: anyone with an old receipt has the shape."""
    if enrolled is not Kind.SHAPE and query.kind is Kind.SHAPE:
        return "it lacks the rhythm that the references have, as traced ink does"
    if loaded.release.manifest.calibration.usable(enrolled) is not Kind.SHAPE:
        return "it lacks the time that the references have, and this model cannot read its rhythm"
    return None
