"""`python -m tests.admin.picture` draws docs/status.svg: what `npukube status` prints on simulated nodes."""

import os
import pty
import re
import subprocess
import sys
import time
from contextlib import suppress
from xml.sax.saxutils import escape

from npukube.domain.policy import Level
from tests.admin.scene import ECC_ERROR, LINK_DOWN, Scene
from tests.testbed.cluster import Cluster
from tests.testbed.simulated import Simulation
from tests.testbed.tools import CHECKOUT

WIDTH, HEIGHT, MARGIN = 8.43, 19, 18
FILLS = {"1": "#ffffff", "2": "#7d8590", "31": "#ff7b72", "32": "#56d364", "33": "#e3b341"}
FILLS |= {"34": "#79c0ff", "35": "#d2a8ff", "36": "#56d4dd", "": "#c9d1d9"}


def stage(simulation):
    scene, large = Scene(simulation.cluster.api, "ml"), simulation.add_nodes(6, "910b")
    (ringed,) = simulation.add_nodes(1, "910a")
    (split,) = simulation.add_nodes(1, "310p", slices={0: ["vir04", "vir02"]})
    scene.run("pretrain-0", large[0], *range(8))
    scene.run("finetune", large[1], 0, 1, 2, 3)
    scene.run("notebook", ringed, 0, 1)
    scene.run_on_slice("ocr", split, "huawei.com/Ascend310P-4c")
    simulation.set_faults(large[1], {5: {ECC_ERROR: Level.SeparateNPU}, 6: {LINK_DOWN: Level.PreSeparateNPU}})
    scene.cordon(ringed, 3, "firmware trial", since=time.time() - 3 * 3600)
    scene.bare_node("sim-0008", {"accelerator": "huawei-Ascend910"})


def on_a_terminal(*words):
    ours, theirs = pty.openpty()
    environ, output = os.environ | {"TERM": "xterm", "NO_COLOR": ""}, b""
    with (
        subprocess.Popen(words, stdout=theirs, env=environ) as process,
        open(ours, "rb", buffering=0) as screen,
    ):
        os.close(theirs)
        with suppress(OSError):  # Linux ends a terminal with EIO.
            while chunk := screen.read(4096):
                output += chunk
    assert process.returncode == 0
    return output.decode()


def svg(text):
    """Each word is placed by itself, so that columns line up in any font."""
    lines, words, columns = text.splitlines(), [], 0
    for row, line in enumerate(lines):
        column = 0
        for code, painted, bare in re.findall(r"\x1b\[(\d+)m(.*?)\x1b\[0m|([^\x1b]+)", line):
            for word in re.finditer(r"\S+", painted or bare):
                place = f'x="{MARGIN + (column + word.start()) * WIDTH:.0f}" y="{MARGIN + 13 + row * HEIGHT}"'
                words.append(f'<text {place} fill="{FILLS[code]}">{escape(word[0])}</text>')
            column += len(painted or bare)
        columns = max(columns, column)
    size = f'width="{2 * MARGIN + columns * WIDTH:.0f}" height="{2 * MARGIN + len(lines) * HEIGHT}"'
    font = 'font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>\n<rect {size} rx="8" fill="#0d1117"/>'
    return "\n".join([head, *words, "</svg>\n"])


if __name__ == "__main__":
    with Cluster(nodes=0, controllers=True) as cluster, Simulation(cluster) as simulation:
        stage(simulation)
        shown = on_a_terminal(sys.executable, "-m", "npukube", "status", f"--kubeconfig={cluster.kubeconfig}")
    (CHECKOUT / "docs/status.svg").write_text(svg(f"$ npukube status\n{shown}"))
