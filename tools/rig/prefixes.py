"""Words to put before a command, so that a shell script runs first."""


def after(script: str) -> tuple[str, ...]:
    return ("sh", "-c", f'{script} && exec "$@"', "sh")


def with_mounts(script: str) -> tuple[str, ...]:
    """The host does not see what the script mounts."""
    return ("unshare", "--mount", *after(script))
