"""Where a tool is defined, told without the folders of this machine."""

from pathlib import Path

from attrs import frozen

from dyeline import Discovery


@frozen
class Place:
    file: str
    """Relative to the repository's root."""
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def place_of(file: str, line: int = 1) -> Place:
    here, path = Path.cwd(), Path(file).resolve()
    root = next((one for one in (here, *here.parents) if (one / ".git").exists()), here)
    return Place(
        path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name, line
    )


def tool_places(found: Discovery) -> dict[str, Place]:
    parts = ((tool.name, *tool.location.rpartition(":")) for tool in found.tools)
    return {name: place_of(file, int(line)) for name, file, _, line in parts if line.isdecimal()}
