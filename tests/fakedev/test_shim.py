import subprocess
from pathlib import Path

import pytest

from fakedev import layout
from fakedev.errors import FakeError
from fakedev.node import FakeNode
from fakedev.shim import build_library, shared_python
from npukube.domain.readings import Severity
from npukube.driver import abi
from npukube.driver.dcmi import Dcmi
from npukube.driver.inventory import read_spec
from npukube.driver.loader import load_library
from tests.fakedev.rig import FAULT, Rig, compile_c, needs_compiler


@pytest.fixture
def rig(tmp_path):
    return Rig(tmp_path / 'a "n\u00f6de\'s" 100%s\\', "310p")


@pytest.fixture
def library(rig, tmp_path):
    build_library(rig.node.directory, tmp_path / "libdcmi.so")
    return tmp_path / "libdcmi.so"


@needs_compiler
def test_loaded_into_python_it_is_the_same_fake(rig, library):
    resolve = load_library({"LD_LIBRARY_PATH": str(library.parent)})
    assert all(resolve(symbol) for symbol in abi.FUNCTIONS)
    dcmi = Dcmi(resolve)
    dcmi.init()
    assert read_spec(dcmi, rig.address(7)) == read_spec(rig.dcmi, rig.address(7))


@needs_compiler
@pytest.mark.skipif(not shared_python().exists(), reason="this Python has no shared library")
def test_a_c_program_gets_answers_and_events(rig, library, tmp_path):
    client = compile_c(Path(__file__).with_name("client.c").read_text(), tmp_path / "client", "-ldl")
    environment = {"PYTHONHOME": str(tmp_path / "some other Python")}
    with subprocess.Popen([client, library], stdout=subprocess.PIPE, text=True, env=environment) as process:
        assert process.stdout.readline() == "4 cards, last 3072, a 310P3\n"
        rig.node.raise_fault(7, 0x1, Severity.MINOR)
        rig.node.raise_fault(7, FAULT)
        assert process.stdout.readline() == "event 80E18402 logic 3 severity 3 assertion 1\n"
    assert process.returncode == 0


@needs_compiler
def test_the_installer_knows_the_library_for_its_own(library):
    assert layout.signs_of_a_real_driver({"usr/local/dcmi/libdcmi.so": library.read_bytes()}, {}) == []


def test_without_a_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("CC", str(tmp_path / "no-such-cc"))
    with pytest.raises(FakeError, match="needs a C compiler"):
        build_library(FakeNode.create(tmp_path, "310b").directory, tmp_path / "libdcmi.so")
