"""The package works from a wheel, away from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


def test_the_demo_runs_from_a_built_wheel(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__", "tests")
    )
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", site, source]
    subprocess.run(install, check=True)
    shutil.rmtree(source)

    # A bare environment borrows our dependencies. A path entry does not activate the editable install.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    environ = {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    demo = [tmp_path / "venv/bin/python", site / "bin/npukube", "demo"]
    shown = subprocess.run(demo, env=environ, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    assert "train    wants 4: ASCEND_VISIBLE_DEVICES=4,5,6,7" in shown
    assert shown.index("[3 UNHEALTHY]") < shown.index("[3 serve-c  ]") < shown.index("[3 notebook | free]")
    assert "vNPU 148 is allocated to pod default/notebook (exit 196)" in shown
    table = json.loads(shown.splitlines()[-1])
    ranks = [(device["device_id"], device["rank_id"]) for device in table["server_list"][0]["device"]]
    assert (table["status"], ranks) == ("completed", list(zip("4567", "0123", strict=True)))
