"""Match queries with their customers' templates, and decide by the policy."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from edge_agent.features.sketch import like_references
from edge_agent.guards.leftovers import with_doubts
from edge_agent.matchers.verdict import Verdict, decide, if_only_ink
from edge_agent.release.calibration import Policy
from edge_agent.signatures.kinds import Kind
from edge_agent.signatures.signature import Signature
from edge_agent.store.enrolment import Enrolment
from edge_agent.till.cards import Cards, is_card
from edge_agent.till.models import ActiveModels, Loaded
from edge_agent.till.templates import Templates


class Scorer:
    def __init__(
        self, models: ActiveModels, templates: Templates, cards: Cards, rates: dict[str, float]
    ):
        """`rates` are this till's own."""
        self._models, self._templates, self._rates = models, templates, rates
        self.cards = cards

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
        claims = [(self._templates.cleaned(enrolment), query) for enrolment, query in claims]
        models = {
            modality: self._models.get(modality)
            for modality in {q.kind.modality for _, q in claims}
        }
        by_kind: dict[Kind, list[int]] = defaultdict(list)
        verdicts = {}
        for index, (enrolment, query) in enumerate(claims):
            if is_card(enrolment, query):
                verdicts[index] = self.cards.match(
                    enrolment, query, keep, partial(self.policy, stricter=stricter)
                )
                continue
            calibration = models[query.kind.modality].release.manifest.calibration
            by_kind[calibration.usable(enrolment.record.kind, query.kind)].append(index)
        for kind, indices in by_kind.items():
            loaded = models[kind.modality]
            policy = self.policy(loaded, stricter)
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
                verdict = if_only_ink(verdict, record.kind, claims[index][1].kind, loaded.release)
                verdicts[index] = verdict, query
        return [
            (with_doubts(*verdicts[at], enrolment.record.doubt), verdicts[at][1])
            for at, (enrolment, _) in enumerate(claims)
        ]

    def policy(self, loaded: Loaded, stricter: Policy | None) -> Policy:
        policy = self._models.policy(loaded, self._rates)
        return policy.tightened(stricter) if stricter else policy
