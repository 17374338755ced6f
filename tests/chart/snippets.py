"""The schedulers' configurations, as docs/install.md gives them."""

import re

import yaml

from tests.testbed.tools import CHECKOUT


def snippet(containing: str) -> dict:
    blocks = re.findall(r"```yaml\n(.*?)```", (CHECKOUT / "docs/install.md").read_text(), re.DOTALL)
    (block,) = (each for each in blocks if containing in each)
    return yaml.safe_load(block)


def for_kube_scheduler() -> dict:
    return snippet("KubeSchedulerConfiguration")


def for_volcano() -> dict:
    return snippet("extender.urlPrefix")
