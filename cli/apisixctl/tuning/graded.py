"""One run of `tune --keep-quality`: learn from graded prompts, and say what that would save."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from apisix_system_one.rankers.quality import PROBE, probe_of
from apisix_system_one.route.options import Embeddings

from ..evaluation.chance import Z_ONE_SIDED, Interval, Share, Z, ratio, share_of, standard_error
from ..evaluation.mix import best_mix
from ..evaluation.offline import language_notes, with_options
from ..evaluation.seen import samples_of
from ..evaluation.tables import decimal, facts, line, percent, share, table
from ..evaluation.trial import open_examiner, progress_bar
from ..evaluation.vectors import Vectors
from .changes import Changes
from .grades import read_grades, tabulate
from .labels import teachable
from .trade_off import FOLDS, SLACK, cross_validate, learn, taken

if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from pathlib import Path

    from apisix_system_one.route.router_conf import RouterConf

    from ..evaluation.chance import Numbers
    from .trade_off import HeldOut

_LEAST_SAVING = 0.02  # of the single instance's cost; less is not worth a router


@dataclass
class Routing:
    name: str
    quality: float
    cost: float
    """Per 1000 requests."""
    quality_of_best: Share | None
    cost_of_best: Share | None


@dataclass
class Saving:
    keep_quality: float
    learnt_from: int
    judged: int
    """The prompts behind the figures. None was judged by a route that had learnt it."""
    best: str
    route: Routing
    shares: dict[str, float]
    random_mix: Routing
    """The best one that costs no more than the route."""
    gain: float
    """The route's quality less the mix's."""
    gain_interval: Interval
    alone: list[Routing]
    recommended: str | None
    """The instance to use in place of a router. None if the router shows a gain."""
    verdict: str
    notes: list[str] = field(default_factory=list)
    changes: Changes = field(default_factory=Changes)

    @property
    def is_shown(self) -> bool:
        return self.recommended is None

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "changes"}


async def tune(
    conf: RouterConf, path: Path, keep: float, tier: str | None, variables: Mapping[str, str]
) -> Saving:
    notes: list[str] = []
    cases, written = read_grades(path, conf, notes), dict[str, Any]()
    notes += _unused(conf)
    embeddings = conf.system_one_opts.embeddings
    if embeddings is None:
        written["embeddings"], embeddings = {"provider": "local"}, Embeddings(provider="local")
        notes.append("The route had no embeddings, so it now has the local model.")
    conf = with_options(conf, embeddings=embeddings, quality=None)
    if tier is None:  # one block serves all tiers
        conf = with_options(conf, tiers={}, default_tier=None, tier_variable=None)

    async with open_examiner(1, tier, variables) as examiner:
        trials = teachable(await examiner.screen(conf, cases), notes)
        vectors = Vectors(conf, examiner.client)
        grades = await tabulate(conf, trials, vectors, notes)
        await vectors.add([PROBE])
    probe, used = probe_of(vectors.of([PROBE])[0]), [trial.case for trial in trials]
    with progress_bar() as progress:
        bar = progress.add_task("Learning", total=FOLDS + 1)
        found = judge(cross_validate(grades, probe, keep, lambda: progress.advance(bar)), keep)
        learned = learn(grades, probe, keep, embeddings.identity, samples_of(used))
    if learned.cost_weight(keep) is None:
        notes.append(f"These prompts cannot assure {keep:g}, so the route would use {found.best}.")
    found.learnt_from = learned.prompts
    found.changes.options = written | {"keep_quality": keep, "quality": learned.model_dump()}
    found.notes = [*notes, *_rivals(found), *language_notes(conf, [case.prompt for case in used])]
    return found


def _rivals(found: Saving) -> Iterator[str]:
    names = [
        each.name
        for each in found.alone
        if each.name != found.best
        and each.quality_of_best
        and each.quality_of_best.interval.high > 1 + SLACK
    ]
    if names:
        yield (
            f"These prompts are too few to be sure that {found.best} is the best instance."
            f" It may be {' or '.join(names)}, and then the route keeps less than it promises."
        )


def _unused(conf: RouterConf) -> Iterator[str]:
    options = conf.system_one_opts
    given = {
        "endpoint": options.endpoint,
        "threshold": options.threshold,
        "cost_preference": options.cost_preference,
        "top_k": options.top_k > 1,
    }
    if names := [name for name, value in given.items() if value]:
        yield f"Beside `quality`, these options have no effect: {', '.join(names)}."


def judge(held: HeldOut, keep: float) -> Saving:
    names, scores, costs = held.table.names, held.table.scores, 1000 * held.table.costs
    best = int(scores.mean(axis=0).argmax())

    def routing(name: str, got: Numbers, paid: Numbers) -> Routing:
        shares = share_of(got, scores[:, best]), share_of(paid, costs[:, best])
        return Routing(name, float(got.mean()), float(paid.mean()), *shares)

    def keeps(column: int) -> bool:
        value, error = ratio(scores[:, column], scores[:, best])
        return value >= keep and value - Z_ONE_SIDED * error >= keep - SLACK

    route = routing("tuned route", taken(scores, held.picks), taken(costs, held.picks))
    mix = best_mix(scores.mean(axis=0), costs.mean(axis=0), route.cost)
    alone = [routing(name, scores[:, at], costs[:, at]) for at, name in enumerate(names)]
    single = min((alone[at] for at in range(len(names)) if keeps(at)), key=lambda each: each.cost)
    doubt = _doubt(held, route, single, keep * alone[best].quality)
    if doubt is None:
        verdict = f"It saves {percent(1 - route.cost / single.cost)} of what {single.name} costs."
    else:
        verdict = (
            f"No gain can be shown: {doubt}. Use {single.name} alone, or try again with more"
            " graded prompts or a lower --keep-quality."
        )
    gains = held.gains(held.picks)
    gain, margin = float(gains.mean()), Z * standard_error(gains)
    return Saving(
        keep_quality=keep,
        learnt_from=len(scores),
        judged=len(scores),
        best=names[best],
        route=route,
        shares={name: float(np.mean(held.picks == at)) for at, name in enumerate(names)},
        random_mix=routing("best random mix", scores @ mix, costs @ mix),
        gain=gain,
        gain_interval=Interval(gain - margin, gain + margin),
        alone=alone,
        recommended=single.name if doubt else None,
        verdict=verdict,
    )


def _doubt(held: HeldOut, route: Routing, single: Routing, wanted: float) -> str | None:
    """`single` is the cheapest instance that keeps the quality alone."""
    if route.cost >= (1 - _LEAST_SAVING) * single.cost:
        return f"at this quality the route costs about as much as {single.name}, or more"
    if route.quality < wanted * (1 - SLACK):
        return "on held-out prompts the route did not keep the quality"
    if not held.beats_chance:
        return "averaged over a range of trade-offs, its lead over a random mix is within chance"
    return None


def show(found: Saving) -> None:
    facts([("Learnt from", f"{found.learnt_from:,} prompts"), ("Best instance", found.best)])
    rows = [
        (
            f"only {each.name}" if each in found.alone else each.name,
            decimal(each.quality),
            share(each.quality_of_best),
            f"{each.cost:.4g}",
            share(each.cost_of_best),
        )
        for each in (found.route, found.random_mix, *found.alone)
    ]
    table(
        f"On {found.judged:,} prompts, each judged by a route that had not learnt it",
        ["Routing", ">Quality", ">Of the best (95%)", ">Cost per 1000", ">Of the best (95%)"],
        rows,
    )
    line()
    low, high = found.gain_interval
    picked = sorted(found.shares.items(), key=lambda pair: -pair[1])
    facts(
        [
            ("Picks", ", ".join(f"{name} {percent(part)}" for name, part in picked if part)),
            ("Gain over the mix", f"{found.gain:+.3f} ({low:+.3f} to {high:+.3f})"),
        ]
    )
    line(f"\n{found.verdict}")
    for note in found.notes:
        line(f"Note: {note}")
