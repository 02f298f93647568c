"""The two tools, each in a virtual environment of its own."""

import argparse
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parents[1]
PEER = "pr-agent[github]==0.49.0"


@dataclass(frozen=True)
class Install:
    folder: Path

    @property
    def packages(self) -> Path:
        return next(self.folder.glob("lib/*/site-packages"))

    def program(self, name: str) -> str:
        return str(self.folder / "bin" / name)

    def pip(self, *args: str) -> None:
        command = [self.program("python"), "-m", "pip", "install", "-q", "--disable-pip-version-check", "--compile"]
        subprocess.run([*command, *args], check=True, stdout=sys.stderr)

    def size(self) -> tuple[int, float]:
        """How many packages, and their megabytes without bytecode. pip comes with any environment, and is left out."""
        found = [d for d in metadata.distributions(path=[str(self.packages)]) if d.name != "pip"]
        files = {Path(file.locate()) for d in found for file in d.files or () if file.suffix != ".pyc"}
        return len(found), sum(file.stat().st_size for file in files) / 1e6


def add_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--python", default=sys.executable, help="the Python to install into (default: this one)")
    parser.add_argument("--tools", type=Path, default=ROOT / ".tools", metavar="DIR", help="default: .tools")


def version(python: str) -> str:
    return subprocess.check_output([python, "-c", "import platform; print(platform.python_version())"], text=True)[:-1]


def ours(python: str, tools: Path) -> Install:
    """The image's packages, and this checkout as it is now."""
    lock = ROOT / "requirements/action.txt"
    install = _environment(
        python, tools / "bench-action", lock.read_text(), "--require-hashes", "--no-deps", f"-r{lock}"
    )
    install.pip("--no-index", "--no-deps", "--no-build-isolation", "--force-reinstall", str(ROOT))
    return install


def peer(python: str, tools: Path) -> Install:
    return _environment(python, tools / "bench-peer", PEER, PEER)


def _environment(python: str, folder: Path, content: str, *args: str) -> Install:
    install, stamp, wanted = Install(folder.resolve()), folder / "installed", f"{version(python)}\n{content}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print(f"Installing into {folder} (once) ...", file=sys.stderr)
        subprocess.run([python, "-m", "venv", "--clear", folder], check=True)
        install.pip(*args)
        stamp.write_text(wanted)
    return install
