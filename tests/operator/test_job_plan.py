"""What is decided about a job's pods, with no API server."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from npukube.kube.objects import Key, Loose, Metadata, Pod, PodSpec, PodStatus
from npukube.operator.jobs import manifests
from npukube.operator.jobs.ledger import Ledger, ledger_of
from npukube.operator.jobs.plan import leftovers, plan
from npukube.operator.jobs.spec import RunPolicy
from npukube.operator.jobs.status import DEADLINE, State, Status, entering
from npukube.operator.jobs.variables import Addresses
from tests.operator.jobs import acjob, pod_status, read, role

START = 10_000
ALL = ("master-0", "worker-0", "worker-1")


class World:
    """Carries out plans on a dictionary of pods."""

    def __init__(self, raw):
        self.job, self.pods, self.ledger, self.now = read(raw), {}, Ledger("uid"), START
        self.settle()

    def step(self, writes=None):
        """A kill lets only the first few writes through."""
        self.plan = plan(self.job, self.pods, self.ledger, START, self.now)
        for write in [self.plan.ledger, *self.plan.delete, *self.plan.create][:writes]:
            if isinstance(write, Ledger):
                self.ledger = write
            elif isinstance(write, Pod):
                del self.pods[write.key]
            else:
                body = manifests.pod(
                    self.job, write, self.ledger.generation, Addresses(), manifests.Placement()
                )
                self.pods[self.job.key_of(write)] = Pod(msgspec.convert(body["metadata"], Metadata))

    def settle(self):
        for _ in range(4):
            self.step()
        return self.plan.end and self.plan.end.reason

    def report(self, names, *status):
        for name in names:
            key = Key("team", f"demo-{name}")
            self.pods[key] = replace(self.pods[key], status=msgspec.convert(pod_status(*status), PodStatus))

    def remove(self, name):
        del self.pods[Key("team", f"demo-{name}")]

    @property
    def generations(self):
        return [int(self.pods[key].metadata.labels["version"]) for key in sorted(self.pods)]


def test_a_job_does_not_succeed_while_pods_are_pending():
    world = World(acjob())
    world.report(ALL[:2], "Succeeded", 0)
    assert world.settle() is None
    world.report(ALL[2:], "Succeeded", 0)
    assert world.settle() == "JobSucceeded"


@pytest.mark.parametrize(
    ("policy", "leader_chips", "end"),
    [("", 0, None), ("AllWorkers", 0, "JobSucceeded"), ("AllWorkers", 8, None)],
)
def test_all_workers_waits_only_for_a_leader_with_chips(policy, leader_chips, end):
    raw = acjob(roles={"Master": role(chips=leader_chips), "Worker": role(2)})
    raw["spec"]["successPolicy"] = policy
    world = World(raw)
    world.report(ALL[:1], "Running")
    world.report(ALL[1:], "Succeeded", 0)
    assert world.settle() == end


@pytest.mark.parametrize(
    ("restart", "code", "end"),
    [
        ("Never", 137, "JobFailed"),
        ("ExitCode", 127, "JobFailed"),
        ("ExitCode", 128, None),
        ("ExitCode", None, None),
    ],
)
def test_which_failures_restart_a_pod(restart, code, end):
    world = World(acjob(restart=restart))
    world.report(["worker-0"], "Failed", code)
    assert world.settle() == end
    assert world.generations == ([0, 0, 0] if end else [0, 1, 0])


def test_a_backoff_limit_of_zero_allows_no_restart():
    world = World(acjob(restart="ExitCode", backoffLimit=0))
    world.report(["worker-0"], "Failed", 137)
    assert world.settle() == "BackoffLimitExceeded"


def test_one_fault_that_takes_pods_down_one_by_one_counts_once():
    world = World(acjob(backoffLimit=1))
    for name in ALL:
        world.remove(name)
        assert world.settle() is None
    assert world.generations == [1, 1, 1]
    world.remove("worker-1")
    assert world.settle() == "BackoffLimitExceeded"


def test_a_pod_that_is_being_deleted_neither_fails_the_job_nor_completes_it():
    for status in (("Failed", 143), ("Succeeded", 0)):
        world = World(acjob(workers=0))
        world.report(["master-0"], *status)
        (pod,) = world.pods.values()
        leaving = replace(pod.metadata, deletion_timestamp="now")
        world.pods[pod.key] = Pod(leaving, PodSpec(node_name="node1"), pod.status)
        assert (world.settle(), world.ledger.generation, world.plan.create) == (None, 1, ())


@pytest.mark.parametrize(
    ("labels", "generations"), [({}, [1, 1, 1]), ({"pod-rescheduling": "on"}, [0, 1, 0])]
)
def test_fault_retry_times_restarts_after_any_failure(labels, generations):
    world = World(acjob(labels={"fault-retry-times": "1"} | labels))
    world.report(["worker-0"], "Failed", 1)
    assert (world.settle(), world.generations) == (None, generations)
    world.report(["worker-0"], "Failed", 1)
    assert world.settle() == "JobFailed"


def test_a_deletion_that_was_cut_short_is_finished():
    world = World(acjob(workers=0))
    (pod,) = world.pods.values()
    world.pods[pod.key] = Pod(replace(pod.metadata, deletion_timestamp="now"))
    assert (world.settle(), world.generations) == (None, [1])


def test_the_kubelets_restarts_are_limited_too():
    world = World(acjob(restart="OnFailure", backoffLimit=2))
    world.report(ALL, "Running", None, 2)
    assert world.settle() is None
    world.report(["worker-1"], "Running", None, 3)
    assert world.settle() == "BackoffLimitExceeded"


def test_restarts_in_quick_succession_are_slowed_down():
    world, pauses = World(acjob(restart="ExitCode")), []
    for calm in (0, 0, 0, 0, 601):
        world.now += calm
        world.report(["worker-0"], "Failed", 137)
        world.settle()
        pauses.append(world.plan.wake)
        assert len(world.pods) == (2 if world.plan.wake else 3)
        world.now += world.plan.wake or 0
        world.settle()
    assert pauses == [None, 1, 2, 4, None]


@given(
    st.sampled_from([{"restart": "ExitCode"}, {"labels": {"fault-retry-times": "9"}}]),
    st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 4), max_size=4)), max_size=5),
)
def test_a_kill_between_any_two_writes_changes_no_count(policy, faults):
    world = World(acjob(**policy))
    for number, (is_deleted, kills) in enumerate(faults, 1):
        if is_deleted:
            world.remove("worker-0")
        else:
            world.report(["worker-0"], "Failed", 137)
        world.now += 1000
        for writes in kills:
            world.step(writes)
        assert (world.settle(), world.ledger.generation, len(world.pods)) == (None, number, 3)


def test_scaling_a_mindie_job_leaves_its_other_pods_alone():
    labels = {"jobID": "chat", "app": "server"}
    world = World(acjob(labels=labels, backoffLimit=0))
    world.report(ALL, "Running")
    for workers in (1, 3):
        world.job = read(acjob(labels=labels, backoffLimit=0, workers=workers))
        assert world.settle() is None
    assert [pod.status.phase for pod in world.pods.values()] == ["Running", "Running", "Pending", "Pending"]


def test_the_count_of_the_vendors_operator_is_taken_over_from_its_pods():
    world = World(acjob())
    next(iter(world.pods.values())).metadata.labels["version"] = "4"
    world.ledger = Ledger("uid")
    assert (world.settle(), world.ledger.generation, world.generations) == (None, 4, [4, 0, 0])


def test_a_copy_of_a_job_does_not_inherit_its_count():
    annotations = Ledger("original", 3).annotations()
    assert ledger_of(Loose(Metadata(uid="original", annotations=annotations))).generation == 3
    assert ledger_of(Loose(Metadata(uid="copy", annotations=annotations))).generation == 0


@pytest.mark.parametrize(
    ("policy", "reason", "deleted"),
    [
        ("None", "JobFailed", ["Pending"]),
        ("None", DEADLINE, ["Pending", "Running"]),
        ("Running", "JobFailed", ["Pending", "Running"]),
        ("All", "JobFailed", ["Pending", "Running", "Failed"]),
    ],
)
def test_clean_up(policy, reason, deleted):
    pods = [Pod(Metadata(), status=PodStatus(phase)) for phase in ("Pending", "Running", "Failed")]
    status = entering(Status((), {}), State("Failed", reason, ""), START)
    assert [pod.status.phase for pod in leftovers(RunPolicy(policy), status, pods)] == deleted


def test_the_state_is_the_last_condition():
    status, seen = Status((), {}), []
    for state in ("Created", "Running", "Restarting", "Running", "Succeeded"):
        status = entering(status, State(state, "", ""), START)
        seen.append(
            [each.type if each.status == "True" else f"not {each.type}" for each in status.conditions]
        )
    assert seen[2:] == [
        ["Created", "Restarting"],
        ["Created", "Running"],
        ["Created", "not Running", "Succeeded"],
    ]
    assert status.completion_time
