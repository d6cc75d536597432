"""Installs a pinned package into a folder of its own, the first time that a test needs it."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RIG = Path(__file__).parents[3] / ".rigs" / "agents"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    companions: tuple[str, ...] = ()  # installed beside it, in the installer's own notation

    @property
    def folder(self):
        return RIG / f"{self.name.replace('/', '-').lstrip('@')}-{self.version}"

    def path(self):
        """The folders to put on PATH."""
        return [self.folder / "bin"]

    def install(self):
        done = self.folder / ".installed"
        if not done.exists():
            shutil.rmtree(self.folder, ignore_errors=True)  # what an interrupted install left
            RIG.mkdir(parents=True, exist_ok=True)
            self.fetch()
            done.touch()

    def fetch(self):
        raise NotImplementedError


class Conda(Package):
    def fetch(self):
        if not shutil.which("micromamba"):
            raise RuntimeError(f"{self.name} comes from conda-forge: put micromamba on PATH and run the tests again")
        run("micromamba", "create", "-qy", "-p", self.folder, "-c", "conda-forge", f"{self.name}={self.version}")


class PyPI(Package):
    def fetch(self):
        run(sys.executable, "-m", "venv", self.folder)
        run(self.folder / "bin" / "pip", "install", "-q", f"{self.name}=={self.version}", *self.companions)


class Npm(Package):
    def path(self):
        modules = self.folder / "node_modules"
        # Without install scripts, a native program stays in the package for its platform.
        native = [*modules.glob("*-linux-*/bin"), *modules.glob("@*/*-linux-*")]
        return [*sorted(native), modules / ".bin", *NODE.path()]

    def fetch(self):
        NODE.install()
        options = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--prefix", self.folder]
        run("npm", "install", *options, f"{self.name}@{self.version}", *self.companions, path=NODE.path())


NODE = Conda("nodejs", "24.16.0")


def search_path(folders):
    return os.pathsep.join([*map(str, folders), os.environ["PATH"]])


def run(*command, path=()):
    subprocess.run(command, check=True, env={**os.environ, "PATH": search_path(path)})
