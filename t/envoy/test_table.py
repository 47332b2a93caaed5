"""docs/gateways.md says of each gateway what the suite finds."""

import re
from pathlib import Path

from t.gateways.base import Feature

ROOT = Path(__file__).parents[2]
COLUMNS = {"apisix": "APISIX", "builtin": "Built-in", "envoy": "Envoy"}


def rows():
    """The rows that name a feature, each as that name and its cells by column."""
    lines = (ROOT / "docs" / "gateways.md").read_text(encoding="utf-8").splitlines()
    head, _, *body = ([c.strip() for c in line.split("|")] for line in lines if line[:1] == "|")
    table = [dict(zip(head, cells, strict=True)) for cells in body]
    named = zip((re.search(r"<!-- (\w+) -->", cells[1]) for cells in body), table, strict=True)
    return [(comment[1], row) for comment, row in named if comment]


def test_each_feature_has_one_row():
    assert sorted(name for name, _ in rows()) == sorted(Feature.__members__)


def test_each_feature_has_a_case_that_needs_it():
    cases = "".join(path.read_text("utf-8") for path in (ROOT / "t" / "behaviour").glob("*.py"))
    assert [feature for feature in Feature if str(feature) not in cases] == []


def test_a_gateways_column_says_no_where_it_skips_cases(use_gateway, gateway_name):
    lacks = use_gateway(gateway_name).lacks
    for name, row in rows():
        cell = row[COLUMNS[gateway_name]]
        if not cell.startswith("from "):  # a version, which may or may not be the one installed
            assert cell.partition(":")[0] == ("no" if Feature[name] in lacks else "yes"), name
