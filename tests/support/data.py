"""Public manifests, CRDs and recorded events. They are kept beside the checkout, not in it."""

from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def public(relative):
    path = ROOT.parent / "shared" / "data" / relative
    if not path.exists():
        pytest.skip(f"the public data is absent: ../shared/data/{relative}")
    return path
