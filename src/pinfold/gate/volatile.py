"""Environment variables that differ between shells and CI jobs without meaning anything."""

NAMES = frozenset(
    (
        *("_", "PWD", "OLDPWD", "SHLVL", "PS1", "PS2", "PS4", "PROMPT", "PROMPT_COMMAND"),
        *("COLUMNS", "LINES", "COLORTERM", "COLORFGBG", "LS_COLORS", "LSCOLORS", "CLICOLOR"),
        *("NO_COLOR", "FORCE_COLOR", "PY_COLORS", "PAGER", "LESS", "EDITOR", "VISUAL", "DISPLAY"),
        *("WINDOWID", "STY", "WINDOW", "GPG_TTY", "HOSTNAME", "RANDOM", "SECONDS", "MAIL"),
        *("CI", "BUILD_NUMBER", "BUILD_ID", "INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID"),
        *("VIRTUAL_ENV", "VIRTUAL_ENV_PROMPT", "UV", "UV_RUN_RECURSION_DEPTH", "PYENV_DIR"),
        *("PYTHONDONTWRITEBYTECODE", "PYTHONUNBUFFERED", "PYTHONPYCACHEPREFIX", "PYTHONSTARTUP"),
        *("PYTHON_VERSION", "PYTHON_SHA256"),  # Docker's images of Python have these
        *("PYTEST_CURRENT_TEST", "PYTEST_VERSION", "MAKEFLAGS", "MAKELEVEL", "MFLAGS"),
    )
)
PREFIXES = (
    *("PINFOLD_", "PYTEST_XDIST_", "COV_CORE_", "TERM", "ITERM_", "TMUX", "KITTY_", "WEZTERM_"),
    *("ALACRITTY_", "VTE_", "WT_", "GNOME_", "DBUS_", "XDG_SESSION_", "WAYLAND_", "SSH_", "XPC_"),
    *("VSCODE_", "PYCHARM_", "DIRENV_", "STARSHIP_", "ATUIN_", "HYPERFINE_", "__CF"),
    *("GITHUB_", "RUNNER_", "ACTIONS_", "CI_", "GITLAB_", "BUILDKITE", "CIRCLE_"),
)


def is_volatile(name: str) -> bool:
    return name in NAMES or name.startswith(PREFIXES)
