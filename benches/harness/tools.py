"""Fetches and builds what a run needs, under `target/bench`."""

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile

BENCHES = Path(__file__).resolve().parent.parent
PEERS = BENCHES / "peers"
POM = PEERS / "pom.xml"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", BENCHES.parent / "target")).resolve()
CACHE = TARGET / "bench"
RELEASE = TARGET / "release" / "ringmq"
JAVA_SOURCES = {
    "activemq": [PEERS / "ActiveMq.java", BENCHES / "jms" / "JmsLoad.java"],
    "artemis": [PEERS / "Artemis.java"],
}


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def call(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        sys.exit(f"benches/run needs {command[0]}; benches/README.md lists what to install")
    if subprocess.run(command, cwd=BENCHES.parent, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(f"benches/run: {command[0]} failed")


def version_of(profile: str) -> str:
    return ElementTree.parse(POM).findtext(f".//{{*}}{profile}.version", "")


@cache
def java(profile: str) -> tuple[str, ...]:
    """The command that starts a JVM with the jars and classes of one of the POM's profiles."""
    sources = JAVA_SOURCES[profile]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in [POM, *sources])).hexdigest()
    home = CACHE / f"{profile}-{digest[:12]}"
    if not home.exists():
        say(f"Fetching {profile} {version_of(profile)}")
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            draft = Path(scratch, "draft")
            _install(profile, draft)
            draft.rename(home)
    return (
        "java",
        "-Xms1g",
        "-Xmx1g",
        "-XX:+UseG1GC",
        "-XX:+ExitOnOutOfMemoryError",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        # Or the client looks the machine's name up, and listens on every interface for a moment.
        "-Dactivemq.idgenerator.hostname=bench",
        "-Dactivemq.idgenerator.localport=1",
        f"-Djava.library.path={home}/lib/linux-{platform.machine()}",
        "-cp",
        f"{home}:{home}/*",
    )


def _install(profile: str, home: Path) -> None:
    call("mvn", "-B", "-q", "-f", POM, "-P", profile, "dependency:copy-dependencies", f"-DoutputDirectory={home}")
    # -path and -classfile: some jars name others that they do not depend on.
    lint = ["-Xlint:all,-path,-classfile", "-Werror"]
    call("javac", "--release=17", "-proc:none", *lint, "-cp", f"{home}/*", "-d", home, *JAVA_SOURCES[profile])
    for path in home.glob("artemis-native-*.jar"):
        with ZipFile(path) as jar:
            jar.extractall(home, [name for name in jar.namelist() if name.endswith(".so")])
