from tests.campaign import truth
from tests.campaign.faults import FAULTS
from tests.campaign.run import campaign
from tests.campaign.world import World

NODE = type("Node", (), {"name": "node1", "ip": "192.0.2.1"})


def test_after_each_kind_of_fault_no_chip_is_shared_and_everything_agrees_again(testbed):
    with World() as world:
        assert [step.fault for step in campaign(world, 1, list(FAULTS))] == list(FAULTS)


def test_the_checks_see_a_shared_chip_and_a_wrong_table():
    def container(pod, chips, listed=None):
        devices = [
            {"device_id": str(chip), "rank_id": str(rank)} for rank, chip in enumerate(listed or chips)
        ]
        return truth.Container(
            NODE, pod, pod, chips, {"server_list": [{"host_ip": NODE.ip, "device": devices}]}
        )

    assert truth.violation([container("a", (0, 1)), container("b", (2,))]) is None
    assert (
        truth.violation([container("a", (0, 1)), container("b", (1,))])
        == "chip 1 of node1 is in 2 containers"
    )
    assert truth.violation([container("a", (0, 1), listed=(0, 2))]).startswith(
        "a has chips (0, 1) and the table"
    )
