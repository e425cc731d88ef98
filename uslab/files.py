"""Writing files whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

UNFINISHED = ".part-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    temporary = path.with_name(UNFINISHED + path.name)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write(path: Path, content: str | bytes) -> None:
    """Write bytes, or text as UTF-8, atomically."""
    with atomic(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
