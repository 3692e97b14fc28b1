"""The project's Python is found as editors find it. `doctor` says which, and why."""

import base64
import hashlib
import os
import subprocess
import sys

import pytest


def environment(path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    return path


def chosen(sample):
    (row,) = [row for row in sample.ask("doctor")["rows"] if row["name"] == "interpreter"]
    return row["detail"]


@pytest.mark.skipif(os.name == "nt", reason="the stand-in for Poetry is a shell script")
def test_each_way_wins_over_those_before_it(sample, tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    assert "from PATH" in chosen(sample.ages())

    poetry = tmp_path / "programs" / "poetry"
    poetry.parent.mkdir()
    poetry.write_text(f"#!/bin/sh\necho '{environment(tmp_path / 'poetry env')}'\n")
    poetry.chmod(0o755)
    monkeypatch.setenv("PATH", f"{poetry.parent}{os.pathsep}{os.environ['PATH']}")
    assert "poetry env/bin/python" in chosen(sample.write({"poetry.lock": ""}))

    (tmp_path / "uv.lock").touch()
    environment(tmp_path / ".venv")
    assert "from the uv project" in chosen(sample)

    monkeypatch.setenv("CONDA_PREFIX", str(environment(tmp_path / "conda")))
    assert "from the active conda environment" in chosen(sample)

    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert "from VIRTUAL_ENV" in chosen(sample)

    environment(sample.root / ".venv")
    assert "from .venv in the workspace" in chosen(sample)

    assert "from the python setting" in chosen(
        sample.write({"greenloop.toml": f"python = '{sys.prefix}'"})
    )


def test_doctor_names_the_fix_and_where_each_setting_came_from(sample, home):
    (home / "config.toml").write_text("max_iters = 4\nmax_cost = 1\n")
    sample.ages().write({"pyproject.toml": "[tool.greenloop]\nmax_iters = 5\n"})
    healthy = sample.cli("doctor")
    assert healthy.status == 0
    assert "max_iters = 5 (pyproject.toml)" in healthy.out
    assert f"max_cost = 1.0 ({home / 'config.toml'})" in healthy.out

    environment(sample.root / ".venv")
    ailing = sample.cli("doctor")
    assert ailing.status == 1
    assert "/.venv/bin/python -U pytest" in ailing.out  # It has no pip, and uv is at hand.


def with_pytest(path):
    (next(environment(path).glob("**/site-packages")) / "pytest").mkdir()
    return path


def short(digest):
    return base64.urlsafe_b64encode(digest.digest()).decode()[:8]


def test_of_pixis_environments_the_one_with_pytest_is_used(sample):
    environment(sample.root / ".pixi/envs/default")
    with_pytest(sample.root / ".pixi/envs/qa")
    assert "from pixi's environment qa" in chosen(sample.ages())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere Hatch folds the path's case")
def test_hatch_and_pdm_keep_theirs_outside_the_project(sample, tmp_path, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(data := tmp_path / "data"))
    sample.ages().write({"pyproject.toml": "[project]\nname = 'shop'\n"})
    path = os.fsencode(sample.root)

    with_pytest(data / f"pdm/venvs/project-{short(hashlib.md5(path))}-3.11")
    with_pytest(data / "hatch/env/virtual/shop/another1/shop")
    assert "from PDM's environment" in chosen(sample)

    hatchs = data / "hatch/env/virtual/shop" / short(hashlib.sha256(path))
    environment(hatchs / "shop")
    with_pytest(hatchs / "hatch-test.py3.11")
    assert "from Hatch's environment hatch-test.py3.11" in chosen(sample)

    sample.write({".pdm-python": f"{with_pytest(tmp_path / 'picked')}/bin/python"})
    assert "from .pdm-python" in chosen(sample)
