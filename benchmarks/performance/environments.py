"""Installs this action and PR-Agent, each into its own virtual environment."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[2]
PR_AGENT_REQUIREMENT = "pr-agent[github]==0.49.0"


@dataclass(frozen=True)
class VirtualEnv:
    """A Python virtual environment."""

    folder: Path

    @property
    def packages(self) -> Path:
        """The `site-packages` folder."""
        return next(self.folder.glob("lib/*/site-packages"))

    def program(self, name: str) -> str:
        """Returns the path of an installed program."""
        return str(self.folder / "bin" / name)

    def pip_install(self, *args: str) -> None:
        """Runs `pip install` with these arguments."""
        command = [self.program("python"), "-m", "pip", "install", "-q", "--disable-pip-version-check", "--compile"]
        subprocess.run([*command, *args], check=True, stdout=sys.stderr)

    def size(self) -> tuple[int, float]:
        """Returns the number of packages and their size in megabytes, without bytecode and pip itself."""
        packages = [package for package in metadata.distributions(path=[str(self.packages)]) if package.name != "pip"]
        files = {Path(file.locate()) for package in packages for file in package.files or () if file.suffix != ".pyc"}
        return len(packages), sum(file.stat().st_size for file in files) / 1e6


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the `--python` and `--tools` flags."""
    parser.add_argument("--python", default=sys.executable, help="the Python to install into (default: this one)")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", metavar="DIR", help="default: .tools")


def python_version(python: str) -> str:
    """Returns the version of a Python interpreter, such as "3.14.0"."""
    return subprocess.check_output([python, "-c", "import platform; print(platform.python_version())"], text=True)[:-1]


def install_action(python: str, tools: Path) -> VirtualEnv:
    """Installs the Docker image's packages and the current state of this checkout."""
    lock = ROOT / "requirements/action.txt"
    environment = _create_environment(
        python, tools / "bench-action", lock.read_text(), "--require-hashes", "--no-deps", f"-r{lock}"
    )
    environment.pip_install("--no-index", "--no-deps", "--no-build-isolation", "--force-reinstall", str(ROOT))
    return environment


def install_pr_agent(python: str, tools: Path) -> VirtualEnv:
    """Installs PR-Agent, unless it is already installed."""
    return _create_environment(python, tools / "bench-peer", PR_AGENT_REQUIREMENT, PR_AGENT_REQUIREMENT)


def _create_environment(python: str, folder: Path, content: str, *args: str) -> VirtualEnv:
    environment = VirtualEnv(folder.resolve())
    stamp = folder / "installed"
    wanted = f"{python_version(python)}\n{content}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing into {folder} (once) ...", file=sys.stderr)
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        environment.pip_install(*args)
        stamp.write_text(wanted)
    return environment
