"""The heavy lock and the CPU slots."""

import os
import random
import re
import sys

import pytest

from pinfold.core.errors import BadInput, Missing
from pinfold.tiers import available_cores, cpu_slot, heavy_lock
from pinfold.tiers.machine.cores import quotas
from pinfold.tiers.machine.slots import share
from pinfold.tiers.machine.tickets import Ticket

SETTINGS = """
    [tool.pinfold.tiers]
    light = { run = "python light.py" }
    heavy = { run = "python heavy.py", heavy = true }
"""
# Reports its share until it is told to go on.
LIGHT = """
    import os, time
    from pinfold.tiers import cpu_slot
    with cpu_slot() as slot:
        while not os.path.exists("go-light"):
            if os.path.exists("ask"):
                open("draft", "w").write(str(slot.cores))
                os.rename("draft", "share")
                os.unlink("ask")
            time.sleep(0.02)
"""
# The witness lock fails if any other heavy tier's process is alive, an orphaned one included.
HEAVY = """
    import fcntl, os, time
    witness = open("../witness", "a", buffering=1)
    fcntl.flock(witness, fcntl.LOCK_EX | fcntl.LOCK_NB)
    print(os.path.basename(os.getcwd()), os.environ["PYTEST_XDIST_AUTO_NUM_WORKERS"], file=witness)
    while not os.path.exists("go-heavy"):
        time.sleep(0.02)
"""


def test_eight_concurrent_runs_keep_the_rules_while_some_are_killed(
    make_project, launch, until, tmp_path, machine, monkeypatch
):
    monkeypatch.setenv("PINFOLD_CORES", "16")
    files = {"pyproject.toml": SETTINGS, "light.py": LIGHT, "heavy.py": HEAVY}
    projects = [make_project(str(number)).write(files) for number in range(8)]
    runs = [launch(project, "run", "light", "heavy") for project in projects]

    def shares(numbers):
        for number in numbers:
            projects[number].write({"ask": ""})
        until(lambda: not any((projects[number].root / "ask").exists() for number in numbers))
        return sorted(int((projects[number].root / "share").read_text()) for number in numbers)

    def entered():
        witness = tmp_path / "witness"
        return (
            [line.split() for line in witness.read_text().splitlines()] if witness.exists() else []
        )

    shares(range(8))  # all have started
    assert shares(range(8)) == [2] * 8
    for number in (6, 7):
        runs[number].kill()
    assert until(lambda: shares(range(6)) == [2, 2, 3, 3, 3, 3])

    projects[0].write({"go-light": ""})
    until(entered)
    for number in range(1, 6):
        projects[number].write({"go-light": ""})
        until(lambda: "waiting for the heavy lock" in runs[number].said())  # noqa: B023
    holder = (
        rf"`heavy` in {re.escape(str(projects[0].root))} \(pid {runs[0].pid}\) has held it for \d"
    )
    assert re.search(holder + ".*; 4 more ahead", runs[5].said())

    runs[2].kill()  # a waiter
    runs[0].kill()  # the holder
    until(lambda: len(entered()) == 2)
    projects[1].write({"go-heavy": ""})
    until(lambda: len(entered()) == 3)
    runs[3].kill()  # the holder again
    for number in (4, 5):
        projects[number].write({"go-heavy": ""})
    assert [run.wait(120) for run in runs] == [-9, 0, -9, -9, 0, 0, -9, -9]
    assert [name for name, _ in entered()] == list("01345")  # first come, first served
    assert entered()[0][1] == "2"  # among six
    assert entered()[-1][1] == "16"  # alone, since waiters hold no slot
    assert os.listdir(machine) == ["heavy.lock"]


def test_last_waiter_clears_the_ticket_of_a_killed_holder(project, launch, until, machine):
    settings = """
        [tool.pinfold.tiers]
        holds = { run = "touch holding; sleep 600", heavy = true }
        waits = { run = "true", heavy = true }
    """
    project.write({"pyproject.toml": settings})
    holder = launch(project, "run", "holds")
    until((project.root / "holding").exists)
    waiter = launch(project, "run", "waits")
    until(lambda: "waiting for the heavy lock" in waiter.said())
    holder.kill()
    assert waiter.wait(120) == 0
    assert os.listdir(machine) == ["heavy.lock"]


@pytest.mark.parametrize("prefix", ["", "env -u PINFOLD_TICKETS"])
def test_nested_runs_pass_their_parent_and_still_take_turns(project, prefix):
    inner = f"{prefix} pinfold run inner"
    settings = f"""
        [tool.pinfold.tiers]
        outer = {{ run = "{inner} & {inner} && wait $!", heavy = true, timeout = "100s" }}
        inner = {{ run = "mkdir inside && sleep 0.2 && rmdir inside", heavy = true }}
    """
    done = project.write({"pyproject.toml": settings}).pinfold("run", "outer")
    assert done.returncode == 0, done.stdout


def test_suspended_waiter_holds_up_nobody(machine):
    from pinfold.tiers.machine import tickets

    def waiting(holder, ahead):
        assert (holder, ahead) == (None, 1)
        waits.append(os.utime(asleep, (0, 0)))

    waits = []
    with tickets.hold("queue", "asleep", "") as (_, asleep), heavy_lock("awake", waiting):
        assert len(waits) == 1


def test_shares_are_fair_for_any_mix_of_runs():
    chance = random.Random(7)
    for _ in range(500):
        cores = chance.randint(1, 32)
        wants = [chance.choice([None, None, 1, 2, 5]) for _ in range(chance.randint(1, 9))]
        runs = [Ticket(str(n), n, "", "", 0, wants=want) for n, want in enumerate(wants)]
        given = [share(run, runs, cores) for run in runs]
        hungry = [got for got, want in zip(given, wants, strict=True) if got < (want or cores)]
        assert all(1 <= got <= (want or cores) for got, want in zip(given, wants, strict=True))
        assert sum(given) == max(len(runs), min(cores, sum(want or cores for want in wants)))
        assert max(given) <= min(hungry, default=cores) + 1


def test_nested_runs_divide_their_parents_share(monkeypatch):
    monkeypatch.setenv("PINFOLD_CORES", "12")
    with cpu_slot() as rival, cpu_slot(wants=1) as parent:
        assert (rival.cores, parent.cores) == (11, 1)
        monkeypatch.setenv(*parent.env.popitem())
        with cpu_slot() as first, cpu_slot() as second:
            assert (rival.cores, first.cores, second.cores) == (6, 3, 3)


@pytest.mark.skipif(sys.platform != "linux", reason="affinity")
def test_affinity_limits_the_cores(project):
    pin = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])"
    ask = "from pinfold.tiers import available_cores; print(available_cores())"
    assert project.run("python", "-c", f"{pin}; {ask}").stdout == "1\n"


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, [3]),
        ("0::/", {"cpu.max": "50000 100000"}, [1]),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/docker/1f",
            {"cpu,cpuacct/cpu.cfs_quota_us": "400000", "cpu,cpuacct/cpu.cfs_period_us": "100000"},
            [4],
        ),
        ("1:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_cgroup_quotas_of_both_versions(project, groups, files, expected):
    project.write({f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    assert list(quotas(str(project.write({"proc/self/cgroup": groups}).root))) == expected


def test_bad_variables_are_named(monkeypatch, tmp_path):
    monkeypatch.setenv("PINFOLD_CORES", "0")
    with pytest.raises(BadInput, match="PINFOLD_CORES"):
        available_cores()
    (tmp_path / "file").touch()
    for path in ("file", "file/below"):
        monkeypatch.setenv("PINFOLD_MACHINE_DIR", str(tmp_path / path))
        with pytest.raises(Missing, match="PINFOLD_MACHINE_DIR"), cpu_slot():
            pass
