"""What `apisixctl tune --keep-quality` saves on prompts that it has never seen.

    python bench/quality_per_dollar.py DATA [--table NAME] [--keep-quality 0.99] [--only SIZE]

DATA has a folder for each table, with `prices.json` (input and output prices by model) and
`train.jsonl.gz` (graded cases). The command learns a route from some of the prompts, and the
real router then decides the others. Where the command recommends a single instance, that one
gets them all. It prints Markdown, and exits with 1 if a target is missed.
"""

from __future__ import annotations

import asyncio
import gzip
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

import click
import numpy as np
from click.testing import CliRunner

from apisix_system_one.route.files import load_route
from apisixctl.evaluation import offline
from apisixctl.evaluation.cases import Case
from apisixctl.evaluation.chance import Numbers, Z, share_of, standard_error
from apisixctl.evaluation.mix import gains_over_mix
from apisixctl.evaluation.tables import share
from apisixctl.evaluation.trial import Trial, open_examiner
from apisixctl.main import main as apisixctl
from apisixctl.tuning.trade_off import taken

LEAST_QUALITY = 0.985
MOST_COST = {"routellm": 0.85, "mmlu-pro": 0.88, "mixed": 0.32}
MOST_TUNE_SECONDS = 120
MOST_MILLISECONDS = 5
FOLDS = 10
OTHER_SHARES = (0.985, 0.97, 0.95)
HEADER = (
    "| Table | Learned from | `keep_quality` | Routes written | Quality, of the best's | Worst"
    " | Cost, of the best's | Points over the best mix |\n" + "| --- " * 8 + "|"
)


@dataclass
class Table:
    name: str
    prices: dict[str, dict[str, float]]
    rows: list[dict[str, Any]]
    scores: Numbers
    costs: Numbers

    @classmethod
    def read(cls, folder: Path) -> Table:
        prices = json.loads((folder / "prices.json").read_bytes())
        with gzip.open(folder / "train.jsonl.gz") as lines:
            rows = list(map(json.loads, lines))
        costs = [
            [
                price["input"] * len(row["prompt"]) / 4 + price["output"] * row["output_tokens"][n]
                for n, price in prices.items()
            ]
            for row in rows
        ]
        scores = [[row["scores"][name] for name in prices] for row in rows]
        return cls(folder.name, prices, rows, np.array(scores, float), np.array(costs))

    def tune(self, folder: Path, learn: Any, keep: float) -> str | None:
        """Writes route.tuned.yaml. Returns the instance that is recommended in its place."""
        instances = [
            {"name": name, "description": f"The model {name}.", "provider": "openai", "price": each}
            for name, each in self.prices.items()
        ]
        block = {
            "balancer": {"algorithm": "system_one"},
            "system_one_opts": {"embeddings": {"provider": "local"}},
            "instances": instances,
        }
        route, graded = folder / "route.json", folder / "graded.jsonl"
        route.write_text(json.dumps({"ai-proxy-multi": block}))
        graded.write_text("".join(json.dumps(self.rows[at]) + "\n" for at in learn))
        options = ["--keep-quality", str(keep), "--force", "-o", "json"]
        done = CliRunner().invoke(apisixctl, ["tune", str(route), str(graded), *options])
        if done.exit_code:
            raise click.ClickException(done.output)
        recommended: str | None = json.loads(done.stdout)["recommended"]
        return recommended

    async def decide(self, folder: Path, test: Any, keep: float) -> list[Trial]:
        conf = offline.router_conf(load_route(folder / "route.tuned.yaml"))
        cases = [Case(at, self.rows[at]["prompt"]) for at in test]
        async with open_examiner(1) as examiner:
            return await examiner.run(offline.with_options(conf, keep_quality=keep), cases, "")

    def measure(self, folder: Path, splits: list[tuple[Any, Any]], keeps: list[float]) -> bool:
        """Prints a row for each share, and says whether the first meets the targets."""
        picks: dict[float, list[list[int]]] = {keep: [] for keep in keeps}
        names, written = list(self.prices), 0
        for learn, test in splits:
            single = self.tune(folder, learn, keeps[0])
            written += single is None
            for keep in keeps:
                if single is not None and keep == keeps[0]:
                    picks[keep].append([names.index(single)] * len(test))
                else:
                    trials = asyncio.run(self.decide(folder, test, keep))
                    picks[keep].append([names.index(trial.picked or "") for trial in trials])
        counts = [f"{written} of {len(splits)}", *[""] * len(keeps)]
        met = [self._row(splits, k, picks[k], n) for k, n in zip(keeps, counts, strict=False)]
        return met[0]

    def _row(
        self, splits: list[tuple[Any, Any]], keep: float, picks: list[list[int]], written: str
    ) -> bool:
        tested, chosen = np.concatenate([test for _, test in splits]), np.concatenate(picks)
        scores, costs = self.scores[tested], self.costs[tested]
        best = int(self.scores.mean(axis=0).argmax())

        def by_prompt(values: Numbers) -> Numbers:
            """A prompt that several routes decided counts once."""
            return np.bincount(tested, values) / np.bincount(tested)

        quality = share_of(by_prompt(taken(scores, chosen)), self.scores[:, best])
        cost = share_of(by_prompt(taken(costs, chosen)), self.costs[:, best])
        gains = by_prompt(gains_over_mix(scores, costs, chosen))
        assert quality is not None
        assert cost is not None
        each_route = [
            taken(self.scores[test], np.array(own)).sum() / self.scores[test, best].sum()
            for (_, test), own in zip(splits, picks, strict=True)
        ]
        worst = f"{min(each_route):.1%}" if len(tested) > len(self.rows) else ""
        cells = [f"`{self.name}`", f"{len(splits[0][0]):,}", keep, written, share(quality), worst]
        gain = f"{100 * gains.mean():+.1f} ± {100 * Z * standard_error(gains):.1f}"
        print("|", " | ".join(map(str, [*cells, f"{cost.value:.0%}", gain])), "|", flush=True)
        is_cheap = cost.value <= MOST_COST.get(self.name, 1)
        return quality.value >= LEAST_QUALITY and is_cheap and bool(gains.mean() > 0)

    def time(self, folder: Path, keep: float) -> bool:
        started = time.process_time()
        self.tune(folder, range(len(self.rows)), keep)
        seconds = time.process_time() - started
        size = (folder / "route.tuned.yaml").stat().st_size / 1000
        ms = median(t.decision.ms for t in asyncio.run(self.decide(folder, range(300), keep)))
        print(
            f"`{self.name}`: tune took {seconds:.0f} s of CPU and wrote {size:.0f} KB."
            f" The median decision took {ms:.1f} ms.",
            flush=True,
        )
        return seconds <= MOST_TUNE_SECONDS and ms <= MOST_MILLISECONDS


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--table", "wanted", multiple=True, help="Only this table.")
@click.option("--keep-quality", "keep", default=0.99)
@click.option("--only", multiple=True, type=click.Choice(["time", "200", "500", "all"]))
def main(data: Path, wanted: tuple[str, ...], keep: float, only: tuple[str, ...]) -> None:
    folders = sorted(each.parent for each in data.glob("*/prices.json"))
    tables = [Table.read(each) for each in folders if each.name in (wanted or [each.name])]
    parts, met = only or ("time", "200", "500", "all"), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if "time" in parts:
            met += [table.time(folder, keep) for table in tables]
        print(f"\n{HEADER}")
        for table in tables:
            order = np.random.default_rng(0).permutation(len(table.rows))
            for size in (int(part) for part in parts if part.isdecimal()):
                draws = np.split(order, range(size, len(order), size))[:FOLDS]
                table.measure(folder, [(d, np.setdiff1d(order, d)) for d in draws], [keep])
            if "all" in parts:
                splits = [(np.setdiff1d(order, t), t) for t in np.array_split(order, FOLDS)]
                met.append(table.measure(folder, splits, [keep, *OTHER_SHARES]))
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
