"""Installs gensim, which `--word-vectors` needs, for the Python that runs this.

gensim 4.4 has no wheel for Python 3.14, and the C files in its source archive are too old for that
version. Its wheels hold newer ones, so it is built with those. That needs a C++ compiler.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

REQUIREMENT = "gensim==4.4.0"
ANY_WHEEL = ["--only-binary=:all:", "--python-version=3.13", "--platform=manylinux_2_28_x86_64"]
UNOPTIMISED = {"CFLAGS": "-O0", "CXXFLAGS": "-O0"}  # It builds sooner, and only reads files for us.


def pip(*arguments: str | Path) -> None:
    command = [sys.executable, "-m", "pip", "--quiet", *arguments]
    subprocess.run(command, env=os.environ | UNOPTIMISED, check=True)


def download(folder: Path, *options: str) -> Path:
    pip("download", "--no-deps", "--dest", folder, *options, REQUIREMENT)
    (file,) = folder.iterdir()
    return file


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        shutil.unpack_archive(download(folder / "archive", "--no-binary=gensim"), folder / "source")
        (source,) = (folder / "source").iterdir()
        with ZipFile(download(folder / "wheel", *ANY_WHEEL)) as wheel:
            generated = [file for file in wheel.namelist() if file.endswith((".c", ".cpp"))]
            wheel.extractall(source, generated)
        pip("install", source)


if __name__ == "__main__":
    main()
