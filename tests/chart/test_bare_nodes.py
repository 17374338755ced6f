"""A default install where nothing was prepared, and no node has an NPU."""

import json


def test_every_pod_is_ready_with_no_label_user_or_directory_made_beforehand(bare):
    statuses = [status for pod in bare.pods for status in pod["status"]["containerStatuses"]]
    assert [(status["ready"], status["restartCount"]) for status in statuses] == [(True, 0)] * 6


def test_the_node_daemons_say_once_that_they_idle_and_ask_nothing_of_the_api_server(bare):
    for log in bare.logs:
        (line,) = log.splitlines()
        assert json.loads(line)["event"].startswith("idle")
    assert bare.requests == []


def test_the_nodes_do_not_look_as_if_they_had_npus(bare):
    assert [node["metadata"]["labels"] for node in bare.nodes] == bare.labels_before
    assert not [name for node in bare.nodes for name in node["status"]["capacity"] if "huawei" in name]
    assert bare.driver_paths == []
