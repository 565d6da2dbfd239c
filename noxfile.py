"""`nox` runs the checks. `nox -s bench` runs the benchmarks."""

import os
import shutil
from pathlib import Path
from zipfile import ZipFile

import nox

nox.options.default_venv_backend = "uv|virtualenv"
# CrewAI keeps the pins of these behind their newest releases, which most of their users have.
HELD_BACK = ["openai-agents", "pydantic-ai"]
# These fit in about a quarter of an hour on two cores. docs/contributing.md lists the others.
nox.options.sessions = [
    *("lint", "tests", *(f"alone({name})" for name in HELD_BACK)),
    *("oldest", "harnesses", "packaging"),
]
nox.options.error_on_missing_interpreters = False
nox.options.download_python = "never"

PROJECT = nox.project.load_toml("pyproject.toml")
PLUGINS = sorted(path.parent.name for path in Path("plugins").glob("*/pyproject.toml"))
FRAMEWORKS = ["crewai", "langchain", "openai-agents", "pydantic-ai"]
DISTRIBUTIONS = [".", *(f"./plugins/{name}" for name in PLUGINS)]
# The latest Python that CrewAI and Hermes support. pyenv's shim for it fails unless it is active.
PYENV = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
OLDEST = str(next(PYENV.glob("versions/3.13*/bin/python3.13"), "python3.13"))
PYTEST = "pytest", "--numprocesses", "auto", "--dist", "worksteal"
PINS = "--constraint", "constraints.txt"
# Hundreds of tests start a process, and each would compile the frameworks anew.
COMPILED = {"UV_COMPILE_BYTECODE": "1"}


def install(session: nox.Session, plugins: list[str], *groups: str, pinned: bool = True) -> None:
    editable = [word for name in plugins for word in ("-e", f"./plugins/{name}")]
    extras = nox.project.dependency_groups(PROJECT, *groups, *plugins)
    env = {} if "lint" in groups else COMPILED
    session.install(*PINS * pinned, "-e", ".", *editable, *extras, env=env)


@nox.session
def lint(session: nox.Session) -> None:
    """ruff on all code, strict mypy on the source, and the import rules."""
    install(session, PLUGINS, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("mypy", "--num-workers", "2")
    session.run("lint-imports")


@nox.session
def tests(session: nox.Session) -> None:
    """The tests, with every plugin and framework installed together."""
    install(session, PLUGINS, "test")
    left_to_alone = [
        f"--ignore={path}"
        for name in HELD_BACK
        for path in Path("plugins", name, "tests").glob("test_*.py")
        if path.stem not in ("test_conformance", "test_residue", "test_safety")
    ]
    session.run(*PYTEST, *session.posargs or left_to_alone)


def install_runtimes(session: nox.Session) -> dict[str, str]:
    """OpenClaw and Hermes, in a folder that is kept. Gives the PATH that has them."""
    cache = Path(".runtimes").absolute()
    openclaw, hermes = cache / "openclaw-2026.9.6", cache / "hermes-0.19.0"
    first = [openclaw / "node_modules" / ".bin", session.bin]
    path = os.pathsep.join(map(str, [*first, os.environ["PATH"], hermes / "bin"]))

    def run(*words: object) -> None:
        session.run(*map(str, words), env={"PATH": path, **COMPILED}, external=True, silent=True)

    if not (shutil.which("npm") and shutil.which(OLDEST)):
        session.skip("OpenClaw needs Node 26 on PATH, and Hermes needs python3.13")
    if not (openclaw / "node_modules" / ".package-lock.json").exists():
        quiet = "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"
        run("npm", "install", "--prefix", openclaw, *quiet, "openclaw@2026.9.6")
    session.install("uv")
    run("uv", "venv", "--allow-existing", "--python", OLDEST, hermes)
    run("uv", "pip", "install", "--python", hermes, "hermes-agent[mcp]==0.19.0")
    return {"PATH": path}


@nox.session
def harnesses(session: nox.Session) -> None:
    """The harnesses' tests, on the real runtimes. With `-- bench`, their benchmark."""
    install(session, ["gateway", "hermes", "models", "openclaw"], "test")
    env = install_runtimes(session) | {"DYELINE_NEED_RUNTIMES": "1"}
    if session.posargs == ["bench"]:
        session.run("python", "tests/benchmarks/harnesses.py", env=env)
    else:
        tests = "plugins/gateway/tests/test_runtimes.py"
        quick = "-k", "not OpenClaw or probes or a_scan_reaches"  # it is slow to start
        session.run("pytest", "-n2", "--dist=worksteal", tests, *session.posargs or quick, env=env)


@nox.session
@nox.parametrize("plugin", FRAMEWORKS, ids=FRAMEWORKS)
def alone(session: nox.Session, plugin: str) -> None:
    """One plugin's tests, on its framework's newest release: nothing else holds the versions back."""
    install(session, [plugin], "test", pinned=False)
    session.run(*PYTEST, f"plugins/{plugin}/tests", *session.posargs)


@nox.session(python=OLDEST)
def oldest(session: nox.Session) -> None:
    """The tests that depend most on Python's version, on the one that CrewAI's users have."""
    install(session, ["crewai", "models"], "test")
    core = (f"tests/test_{name}.py" for name in ("deferred_code", "seam", "store"))
    crewai = (f"plugins/crewai/tests/test_{name}.py" for name in ("conformance", "mcp"))
    session.run(*PYTEST, *core, *crewai, *session.posargs)


@nox.session
def packaging(session: nox.Session) -> None:
    """Install every distribution from its wheel and from its sdist, and use it outside the checkout."""
    folder = Path(session.create_tmp()).absolute() / "work"
    shutil.rmtree(folder, ignore_errors=True)
    session.install("uv")
    for path in DISTRIBUTIONS:
        session.run("uv", "build", "--quiet", "--out-dir", str(folder), path)
    built = {name for wheel in folder.glob("*.whl") for name in ZipFile(wheel).namelist()}
    for package in (Path("core/dyeline"), *Path("plugins").glob("*/dyeline_*")):
        files = (path.relative_to(package.parent) for path in package.rglob("*.*"))
        if lost := {path.as_posix() for path in files if path.suffix != ".pyc"} - built:
            session.error(f"The wheels lack {', '.join(sorted(lost))}")
    shutil.copy("docs/examples/inbox_agent.py", folder)
    for kind, options in (("*.whl", PINS), ("*.tar.gz", ("--no-deps", "--force-reinstall"))):
        session.install(*options, *map(str, folder.glob(kind)))
        with session.chdir(folder):
            session.run("dyeline", "doctor")
            session.run("dyeline", "scan", "inbox_agent.py", success_codes=[1], silent=True)
            session.run("dyeline", "report", "--output", "report.html")


@nox.session
def bench(session: nox.Session) -> None:
    """Time dyeline beside the bare agent and beside ZIRAN, which gets an environment of its own."""
    install(session, PLUGINS)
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
    extras = nox.project.dependency_groups(PROJECT, *PROJECT["dependency-groups"])
    session.install("uv")
    wanted = Path(session.create_tmp()) / "wanted.txt"
    wanted.write_text("\n".join([*DISTRIBUTIONS, *extras]))
    ours = ["dyeline", *(f"dyeline-{name}" for name in PLUGINS)]
    session.run(
        *("uv", "pip", "compile", "--quiet", "--upgrade", "--no-header", "--no-annotate"),
        *(word for name in ours for word in ("--no-emit-package", name)),
        *("--output-file", "constraints.txt", str(wanted)),
    )
