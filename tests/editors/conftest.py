import os
import shutil
from pathlib import Path

import pytest

TOOLS = Path(__file__).parents[2] / ".tools" / "editors" / "bin"


@pytest.fixture
def need():
    """The path of a program or a built file. Its lack is a skip, and in CI a failure."""

    def find(what):
        search = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
        found = (
            what.exists() and what if isinstance(what, Path) else shutil.which(what, path=search)
        )
        if not found:
            problem = (
                f"{Path(what).name} is missing. Run scripts/install-editors, then scripts/test."
            )
            (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
        return Path(found)

    return find
