"""Repeats an export's own check under the TensorFlow of each current TF Serving release.

    python tools/check_serving_versions.py runs/a/export/1

Each release gets an environment of its own, of about 2 GB, in --environments.
"""

import argparse
import subprocess
import sys
from pathlib import Path

RELEASES = ("2.20", "2.21")
PROBE = Path(__file__).resolve().parents[1] / "poikeras" / "deploy" / "probe.py"


def environment(folder: Path, release: str, base_python: str) -> Path:
    python = folder / "bin" / "python"
    if not (folder / "installed").exists():
        subprocess.run([base_python, "-m", "venv", folder], check=True)
        packages = [f"tensorflow=={release}.*", f"tensorflow-text=={release}.*", "numpy<2.6"]
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", *packages], check=True
        )
        (folder / "installed").touch()
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("versions", nargs="+", type=Path, help="Numbered versions' folders.")
    parser.add_argument("--environments", type=Path, default=Path("build/serving"))
    parser.add_argument("--python", default="python3.13", help="They have no build for 3.14.")
    arguments = parser.parse_args()
    failed = False
    for release in RELEASES:
        python = environment(arguments.environments / release, release, arguments.python)
        for version in arguments.versions:
            result = subprocess.run(
                [python, "-P", PROBE], input=str(version), capture_output=True, text=True
            )
            failed |= bool(result.returncode)
            said = result.stdout.strip() or f"FAILED under {release}. {result.stderr[-900:]}"
            print(f"{version}: {said}")
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
