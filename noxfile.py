"""`nox` runs every check. `nox -s bench` runs the benchmarks."""

import shutil
from pathlib import Path

import nox

nox.options.default_venv_backend = "uv|virtualenv"
nox.options.sessions = ["lint", "tests", "packaging", "agentdojo"]

PROJECT = nox.project.load_toml("pyproject.toml")
PLUGINS = sorted(path.parent.name for path in Path("plugins").glob("*/pyproject.toml"))
DISTRIBUTIONS = [".", *(f"./plugins/{name}" for name in PLUGINS)]
PINS = "--constraint", "constraints.txt"
# Hundreds of tests start a process, and each would compile the frameworks anew.
COMPILED = {"UV_COMPILE_BYTECODE": "1"}


def install_everything(session: nox.Session, *groups: str) -> None:
    editable = [word for path in DISTRIBUTIONS for word in ("-e", path)]
    extras = nox.project.dependency_groups(PROJECT, *groups, *PLUGINS)
    session.install(*PINS, *editable, *extras, env=COMPILED)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source, and the import rules."""
    install_everything(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """All tests, with every plugin and framework installed together."""
    install_everything(session, "test")
    session.run("pytest", "--numprocesses", "auto", *session.posargs)


@nox.session
def packaging(session: nox.Session) -> None:
    """Build each wheel from its sdist, and scan the example with them, outside the checkout."""
    folder = Path(session.create_tmp()).absolute() / "work"
    shutil.rmtree(folder, ignore_errors=True)
    session.install("uv")
    for path in DISTRIBUTIONS:
        session.run("uv", "build", "--quiet", "--out-dir", str(folder), path)
    wheels = [*folder.glob("dyeline-*.whl"), *folder.glob("dyeline_langchain-*.whl")]
    session.install(*PINS, *map(str, wheels))
    shutil.copy("docs/examples/inbox_agent.py", folder)
    with session.chdir(folder):
        session.run("dyeline", "scan", "inbox_agent.py", success_codes=[1])


@nox.session
def bench(session: nox.Session) -> None:
    """Time dyeline beside the bare agent and beside ZIRAN, which gets an environment of its own."""
    install_everything(session)
    peer = Path(session.create_tmp()) / "ziran"
    session.install("uv")
    session.run("uv", "venv", "--quiet", "--clear", str(peer))
    packages = "ziran[langchain]==0.42.0", "langchain-openai"
    session.run("uv", "pip", "install", "-qp", str(peer), *packages, env=COMPILED)
    session.run("python", "-m", "compileall", "-q", "core", "plugins")
    session.run("python", "tests/benchmarks/run.py", "--ziran", str(peer), *session.posargs)


@nox.session
def agentdojo(session: nox.Session) -> None:
    """Hold the judge and the map against AgentDojo, which needs an environment of its own."""
    session.install("-e", ".", "agentdojo==0.1.35")
    session.run("python", "tests/outside/agentdojo_check.py")


@nox.session
def pin(session: nox.Session) -> None:
    """Rewrite constraints.txt with the newest versions that work together."""
    install = nox.project.dependency_groups(PROJECT, *PROJECT["dependency-groups"])
    session.install("uv")
    wanted = Path(session.create_tmp()) / "wanted.txt"
    wanted.write_text("\n".join([*DISTRIBUTIONS, *install]))
    ours = ["dyeline", *(f"dyeline-{name}" for name in PLUGINS)]
    session.run(
        *("uv", "pip", "compile", "--quiet", "--upgrade", "--no-header", "--no-annotate"),
        *(word for name in ours for word in ("--no-emit-package", name)),
        *("--output-file", "constraints.txt", str(wanted)),
    )
