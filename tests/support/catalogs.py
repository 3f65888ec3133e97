"""Catalogs to test with: generated ones, and public ones where a copy is at hand."""

import os
import re
from pathlib import Path

import pytest

from tests.support.broker import offering


def generated(offerings, plans, padding=0):
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "properties": {"size": {"type": "integer"}}}
    extras = {"schemas": {"service_instance": {"create": {"parameters": schema}}}, "metadata": {"notes": "x" * padding}}
    return [offering(f"o{o}", [{"name": f"p{p}", **extras} for p in range(plans)]) for o in range(offerings)]


def _public():
    """Other people's catalogs are not part of the project. Their folder has a README with a row for each."""
    folder = Path(os.environ.get("OSB_TEST_CATALOGS") or Path(__file__).parents[3] / "shared" / "catalogs")
    if not (folder / "README.md").exists():
        return [
            pytest.param(None, 0, 0, marks=pytest.mark.skip(reason="set OSB_TEST_CATALOGS to a folder of catalogs"))
        ]
    rows = re.findall(r"^\| (\S+\.json) \|.*\| (\d+)/(\d+) \|", (folder / "README.md").read_text(), re.MULTILINE)
    return [pytest.param(folder / name, int(offerings), int(plans), id=name) for name, offerings, plans in rows]


PUBLIC_CATALOGS = _public()
