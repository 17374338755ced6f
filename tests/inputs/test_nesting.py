import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npukube.kube.informer import Informer
from npukube.kube.nesting import shallow
from npukube.kube.objects import Loose, Pod
from npukube.operator.jobs.spec import InvalidJobError, read_job
from npukube.workloads.shapes import may_use_npus
from tests.operator.jobs import acjob, role


def nested(depth):
    return '{"f:a":' * depth + "{}" + "}" * depth


class Listing:
    def __init__(self, depth, *items):
        text = json.dumps({"metadata": {"resourceVersion": "1"}, "items": items})
        self._answer = text.replace('"DEEP"', nested(depth)).encode()

    async def request(self, method, path, body=None, query=None):
        return self._answer


@pytest.mark.parametrize("depth", [70, 600, 950, 9990])
async def test_a_deep_job_is_refused_by_name_and_hides_no_other(depth):
    api = Listing(depth, acjob("deep", roles={"Master": role(odd="DEEP")}), acjob("plain"))
    jobs = Informer(api, Loose, "ascendjobs", lambda _: None, keep=may_use_npus)
    await jobs.load()
    deep, plain = jobs.objects.values()
    assert read_job(plain).size == 3
    with pytest.raises(InvalidJobError, match=r"Master\.template: a value is nested more than 64 levels"):
        read_job(deep)


async def test_a_pod_with_deep_managed_fields_is_still_seen():
    pod = {"metadata": {"name": "a", "managedFields": [{"fieldsV1": "DEEP"}]}, "spec": {"nodeName": "n"}}
    pods = Informer(Listing(9990, pod), Pod, "pods", lambda _: None)
    await pods.load()
    assert [each.spec.node_name for each in pods.objects.values()] == ["n"]


@given(st.text('[]{}"\\a'))
def test_brackets_in_strings_are_no_nesting(text):
    written = json.dumps([text * 200, "DEEP", text]).replace('"DEEP"', nested(300))
    before, _, after = json.loads(shallow(written.encode()))
    assert (before, after) == (text * 200, text)
