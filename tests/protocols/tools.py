"""Fetches what the tests need besides Python packages, once, into the target folder."""

import hashlib
import os
import subprocess
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
POM = HERE / "pom.xml"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE / "../../target")).resolve()
JAVA = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8"]
# Only a test that is about to fail waits this long.
PATIENCE_S = 20


def cached(name, source, fill):
    """A folder that `fill` has filled. It appears whole or not at all, and anew when the file `source` changes."""
    folder = TARGET / "protocols" / f"{name}-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as parent:
            (draft := Path(parent) / name).mkdir()
            fill(draft)
            draft.rename(folder)
    return folder


def fetch(profile, folder):
    """Copies the files of one profile in pom.xml."""
    command = ["mvn", "--batch-mode", "--quiet", "--file", POM, "-P", profile, "dependency:copy-dependencies"]
    subprocess.run([*command, f"-DoutputDirectory={folder}"], check=True)


def jars(profile):
    """A class path with the jars of one profile."""
    return cached(profile, POM, lambda folder: fetch(profile, folder)) / "*"


def wait_for(find, patience_s=PATIENCE_S):
    """The first true value that `find` returns."""
    deadline = time.monotonic() + patience_s
    while not (found := find()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found
