"""Each error has a stable code and exit status, on which callers branch."""

EXIT_CODES = {
    "skill_failed": 1,
    "unhealthy": 1,
    "usage": 2,
    "not_set_up": 3,
    "corrupt_hub": 3,
    "not_found": 4,
    "no_session": 4,
    "bad_transition": 5,
    "exists": 5,
}


class TasksError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.exit_code = EXIT_CODES[code]
