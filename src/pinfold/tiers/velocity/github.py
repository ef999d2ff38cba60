"""Gather merged pull requests, with their merges from main and every attempt of their CI runs."""

import os
import re
from collections import Counter
from collections.abc import Container, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

import msgspec
from msgspec import Struct

from pinfold.core.errors import Missing
from pinfold.core.files import write_atomically
from pinfold.core.git import Workspace
from pinfold.tiers.velocity.gh import Gh, Unavailable
from pinfold.tiers.velocity.history import CiRun, History, Pull

_MOST_COMMITS = 250  # GitHub lists no more for a pull request,
_MOST_RUNS = 1000  # and no more for a search of runs
_AT_ONCE = 4  # well under the secondary rate limits
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# A file, or a test in it, whose parameters may hold the ` - ` that starts the message.
_TEST = r"\S+\.py|[^\s:]+::[^\s\[]+(?:\[.*?\])?"
_FAILED = re.compile(rf"^(?:\S+Z )?(?:FAILED|ERROR) ({_TEST})(?: - .*)?$", re.MULTILINE)


# The fields that are used, under the names in GitHub's API description.
class Repository(Struct):
    id: int


class Side(Struct):
    ref: str
    repo: Repository | None = None  # null once a fork is deleted


class PullRequest(Struct):
    id: int
    number: int
    title: str
    head: Side
    base: Side
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    merged_at: datetime | None


class Parent(Struct):
    sha: str


class Author(Struct):
    date: datetime | None = None


class GitCommit(Struct):
    author: Author | None


class Commit(Struct):
    sha: str
    commit: GitCommit
    parents: list[Parent]


class WorkflowRun(Struct):
    id: int
    event: str
    conclusion: str | None
    created_at: datetime
    head_repository: Repository | None
    name: str | None = None
    run_attempt: int = 1


class WorkflowRuns(Struct):
    total_count: int
    workflow_runs: list[WorkflowRun]


class Job(Struct):
    id: int
    conclusion: str | None


class Jobs(Struct):
    jobs: list[Job]


def fetch_history(
    workspace: Workspace, repository: str | None, since: datetime, logs_for: Container[str] | None
) -> History:
    """`logs_for` are the branches whose failed runs' logs are worth reading; None is all."""
    fetch = _Fetch(Gh(workspace.root, repository), logs_for)
    try:
        closed = fetch.closed_pulls(since)
    except Unavailable as error:
        raise Missing(
            f"Cannot list the pull requests: {error}. Check `gh auth status` and --repo, "
            "or give a saved file with --github FILE.",
            code="github_unavailable",
        ) from None
    # A merged pull request no longer changes, so a fetch that was cut short carries on from here.
    path = os.path.join(workspace.make_state_dir(), "github-v1.json")
    with suppress(OSError, msgspec.DecodeError), open(path, "rb") as file:
        fetch.known = msgspec.json.decode(file.read(), type=dict[int, Pull])
    merged = [one for one in closed if one.merged_at and one.merged_at >= since]
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        try:
            pulls = list(pool.map(lambda one: fetch.pull(one, closed), merged))
        finally:
            fetch.gh.closed = "interrupted"
            write_atomically(path, msgspec.json.encode(dict(fetch.known)))
    notes = [f"{why} ({count}x)" for why, count in Counter(sorted(fetch.gaps)).items()]
    return History(1, pulls, notes)


class _Fetch:
    def __init__(self, gh: Gh, logs_for: Container[str] | None) -> None:
        self.gh = gh
        self.logs_for = logs_for
        self.known: dict[int, Pull] = {}
        self.gaps: list[str] = []

    def closed_pulls(self, since: datetime) -> list[PullRequest]:
        found: dict[int, PullRequest] = {}  # one that is updated meanwhile shifts the pages
        query = {"state": "closed", "sort": "updated", "direction": "desc"}
        for page in self.gh.pages("pulls", list[PullRequest], **query):
            found |= {one.id: one for one in page}
            if page and page[-1].updated_at < since:
                break
        return list(found.values())

    def pull(self, one: PullRequest, closed: list[PullRequest]) -> Pull:
        pull = self.known.get(one.id)
        if not pull or pull.runs is None or pull.merges_from_main is None:
            pull = Pull(one.number, one.title, one.head.ref, one.created_at, one.merged_at)
            pull.base = one.base.ref
            with self._or_missing("merges from main and CI runs"):
                commits = self._commits(one)
                with self._or_missing("merges from main"):
                    pull.merges_from_main = _merges(commits)
                with self._or_missing("CI runs"):
                    pull.runs = self._runs(one, _began(one, commits, closed))
        pull.title = one.title
        if self.logs_for is None or pull.branch in self.logs_for:
            for run in pull.runs or ():
                if run.failed and run.failed_tests is None:
                    with self._or_missing("the tests that CI failed"):
                        run.failed_tests = self._failed_tests(run)
        if all(run.conclusion for run in pull.runs or ()):  # else CI is still at work
            self.known[one.id] = pull
        return pull

    def _commits(self, one: PullRequest) -> list[Commit]:
        pages = self.gh.pages(f"pulls/{one.number}/commits", list[Commit])
        return [commit for page in pages for commit in page]

    def _runs(self, one: PullRequest, began: datetime) -> list[CiRun]:
        # By branch, because a run's own `pull_requests` is emptied when the pull request closes.
        span = f"{_stamp(began)}..{_stamp(one.merged_at or one.updated_at)}"
        found: dict[int, WorkflowRun] = {}
        for page in self.gh.pages("actions/runs", WorkflowRuns, branch=one.head.ref, created=span):
            if page.total_count > _MOST_RUNS:
                raise Unavailable(f"GitHub lists at most {_MOST_RUNS:,} runs of a branch")
            found |= {run.id: run for run in page.workflow_runs}
        runs = []
        for run in found.values():
            if run.event in ("push", "pull_request") and run.head_repository == one.head.repo:
                # The list shows only the last attempt, and a rerun hides the failure before it.
                for attempt in range(1, run.run_attempt + 1):
                    path = f"actions/runs/{run.id}/attempts/{attempt}"
                    state = run if attempt == run.run_attempt else self.gh.get(path, WorkflowRun)
                    runs.append(CiRun(run.id, run.created_at, state.conclusion, attempt, run.name))
        if not runs:
            raise Unavailable("GitHub Actions has none: they expired, or CI runs elsewhere")
        return sorted(runs, key=lambda run: (run.created_at, run.id, run.attempt))

    def _failed_tests(self, run: CiRun) -> list[str]:
        tests: list[str] = []
        for page in self.gh.pages(f"actions/runs/{run.id}/attempts/{run.attempt}/jobs", Jobs):
            for job in page.jobs:
                if job.conclusion in ("failure", "timed_out"):
                    tests += failed_tests(self.gh.text(f"actions/jobs/{job.id}/logs"))
        return list(dict.fromkeys(tests))

    @contextmanager
    def _or_missing(self, what: str) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            self.gaps.append(f"Missing {what}: {error}")


def failed_tests(log: str) -> list[str]:
    """The ids in pytest's short summary, as a job's log shows it."""
    return _FAILED.findall(_COLOUR.sub("", log).replace("\r", ""))


def _merges(commits: list[Commit]) -> int:
    """A merge's second parent that is not among the pull request's commits came from its base."""
    if len(commits) >= _MOST_COMMITS:
        raise Unavailable(f"GitHub lists at most {_MOST_COMMITS} commits of a pull request")
    own = {commit.sha for commit in commits}
    return sum(any(parent.sha not in own for parent in one.parents[1:]) for one in commits)


def _began(one: PullRequest, commits: list[Commit], closed: list[PullRequest]) -> datetime:
    """Pushes start with the first commit, but not before the last use of the branch's name."""
    written = [c.commit.author.date for c in commits if c.commit.author and c.commit.author.date]
    earlier = [other.closed_at for other in closed if other.head == one.head and other is not one]
    ended = [when for when in earlier if when and when <= one.created_at]
    return max([min([one.created_at, *written]), *ended])


def _stamp(when: datetime) -> str:
    return when.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
