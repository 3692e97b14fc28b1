"""Runs first in every Python that tests start, and points imports at the sandbox."""

import importlib.machinery
import importlib.util
import os
import sys

from greenloop_probe.redirect import install


def _run_the_one_we_hide() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


install()
_run_the_one_we_hide()
if "GREENLOOP_PROBES" in os.environ:
    from greenloop_probe.probes import install_from_the_environment

    install_from_the_environment()
