"""How well follow-ups are told from short new questions: python -m bench.follow_ups

Each turn of follow_ups.yaml is sent as a conversation's second turn. A follow-up is right if it is
ranked with the first turn, and a new question if it is ranked alone. The part `tuning` may be
looked at while tuning. The part `held_out` may not, and its figures are the ones to quote.
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import yaml

from apisix_system_one.conversation import read_conversation
from apisix_system_one.plan import Request
from apisix_system_one.route.options import Options
from apisix_system_one.route.router_conf import CHAT

KINDS = ("follow_ups", "new_questions")
TARGET = 0.9
OPTIONS = Options.model_validate({"embeddings": {"provider": "local"}})
EARLIER = [
    {"role": "user", "content": "My Python worker raises KeyError when the queue is empty."},
    {"role": "assistant", "content": "Here is a fix."},
]


def is_right(text: str, kind: str) -> bool:
    body = json.dumps({"messages": [*EARLIER, {"role": "user", "content": text}]}).encode()
    ranked = read_conversation(Request(body, CHAT), OPTIONS, count_tokens=False).text
    return (ranked != text) == (kind == "follow_ups")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--tuning", action="store_true", help="score the part that is not held out")
    part = "tuning" if parser.parse_args().tuning else "held_out"
    languages = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())[part]
    totals: dict[str, list[bool]] = {kind: [] for kind in KINDS}
    print(f"{'':8}{'follow-ups':>14}{'new questions':>16}")
    for language, lists in languages.items():
        cells = []
        for kind in KINDS:
            results = [is_right(text, kind) for text in lists[kind]]
            totals[kind] += results
            cells.append(f"{sum(results)}/{len(results)}")
        print(f"{language:8}{cells[0]:>14}{cells[1]:>16}")
    shares = [sum(totals[kind]) / len(totals[kind]) for kind in KINDS]
    print(f"{'all':8}{shares[0]:>14.1%}{shares[1]:>16.1%}   (target: {TARGET:.0%} of each)")
    return int(min(shares) < TARGET)


if __name__ == "__main__":
    raise SystemExit(main())
