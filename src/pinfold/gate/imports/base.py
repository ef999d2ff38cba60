"""Choose the commit to compare with, and list what differs from it."""

import os

from pinfold.core.errors import BadInput, Missing
from pinfold.core.git import Workspace, git
from pinfold.gate.imports.tree import within

_USUAL = ("main", "master", "trunk", "develop")
_OR_NAME_IT = "or name the commit to compare with: --base REF"


def find_base(workspace: Workspace, given: str | None) -> tuple[str | None, str]:
    """The commit, or None before the first one, and how to describe it."""
    if not workspace.git_dir:
        raise Missing(
            f"The import policy compares with a commit, and {workspace.root} is not in a git "
            "repository. Run `pinfold gate`, which needs none.",
            code="no_repository",
        )
    if given is not None:
        if commit := _commit(workspace, given):
            return commit, given
        fetch = "git fetch --unshallow" if _shallow(workspace) else "git fetch"
        raise BadInput(
            f"--base {given}: no such commit here. Check the name, or get it with `{fetch}`.",
            code="no_base",
        )
    default = _default_branch(workspace)
    if default and (commit := _ask(workspace, "merge-base", "HEAD", default)):
        return commit, f"the merge base with {_short(default)}"
    if not _commit(workspace, "HEAD"):
        return None, "an empty tree, as there is no commit yet"
    if not default:
        problem = "This checkout has no default branch to compare with. Fetch it"
        deepen = " --unshallow" if _shallow(workspace) else ""
        remedy = f" (`git fetch{deepen} origin main:refs/remotes/origin/main`), {_OR_NAME_IT}"
    elif _shallow(workspace):
        problem = f"This shallow clone ends before the merge base with {_short(default)}."
        remedy = f" Run `git fetch --unshallow` (actions/checkout: `fetch-depth: 0`), {_OR_NAME_IT}"
    else:
        problem = f"HEAD shares no history with {_short(default)}."
        remedy = f" Run `pinfold gate`, {_OR_NAME_IT}"
    raise Missing(problem + remedy, code="no_base")


def changed_files(workspace: Workspace, base: str | None, files: dict[str, str]) -> list[str]:
    """Committed, staged, unstaged and untracked changes. A rename is both of its names."""
    if base is None:
        return sorted(files)
    root = workspace.root
    diff = ("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules=untracked")
    changed = {name for name, tag in files.items() if tag == "?"}
    for name in git(root, "-c", "diff.autoRefreshIndex=true", *diff, base, "--").split("\0")[:-1]:
        inside = [] if name in files else [one for one in files if within(one, name)]
        changed.update(inside or [name])  # a submodule stands for all of its files
    # git's diff does not look at files marked assume-unchanged or skip-worktree.
    marked = (name for name, tag in files.items() if tag.islower() or tag == "S")
    for name in (name for name in marked if os.path.isfile(f"{root}/{name}")):
        if _ask(workspace, "hash-object", "--", name) != _ask(workspace, "rev-parse", f":0:{name}"):
            changed.add(name)
    return sorted(changed)


def _default_branch(workspace: Workspace) -> str | None:
    """A remote's branch comes first: commits on the local one may never have been tested."""
    patterns = ("refs/heads", "refs/remotes")
    listed = git(workspace.root, "for-each-ref", "--format=%(refname) %(symref)", *patterns)
    refs = dict(line.split(" ") for line in listed.splitlines())
    remotes = {ref.split("/")[2] for ref in refs if ref.startswith("refs/remotes/")}
    places = [f"refs/remotes/{one}" for one in sorted(remotes, key=lambda r: (r != "origin", r))]
    declared = [refs[head] for place in places if refs.get(head := f"{place}/HEAD")]
    # A clone of a local checkout takes whatever branch was checked out there for the default.
    doubtful = [ref for ref in declared if ref.split("/", 3)[3] == workspace.branch not in _USUAL]
    usual = [f"{place}/{name}" for place in (*places, "refs/heads") for name in _USUAL]
    for ref in (*declared, *usual):
        if ref in refs and ref not in doubtful:
            return ref
    if doubtful and not _shallow(workspace):
        return doubtful[0]
    configured = f"refs/heads/{_ask(workspace, 'config', 'init.defaultBranch')}"
    if configured in refs:
        return configured
    return next(iter(refs)) if len(refs) == 1 and not remotes and not _shallow(workspace) else None


def _short(ref: str) -> str:
    return ref.split("/", 2)[2]


def _shallow(workspace: Workspace) -> bool:
    return os.path.exists(f"{workspace.common_dir}/shallow")


def _commit(workspace: Workspace, ref: str) -> str:
    return _ask(workspace, "rev-parse", "--verify", "-q", "--end-of-options", f"{ref}^{{commit}}")


def _ask(workspace: Workspace, *arguments: str) -> str:
    try:
        return git(workspace.root, *arguments).strip()
    except BadInput:
        return ""
