"""What the README and docs/ tell a user to type, done to the real binary."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
RINGMQ = os.environ["RINGMQ"]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Commands that build, test or benchmark the project, change the machine, or need an ActiveMQ.
ELSEWHERE = re.compile(r"(\w+=\S+ )*(cargo |tests/|benches/|\.ci/|sudo |docker |bin/activemq |ringmq import )")

EXPECTED = {
    "README.md": ["Sent 1 message", "hello\n"],
    "getting-started.md": [
        *(f"Received: Hello from {name}" for name in ["Java", "Spring Boot", "Python"]),
        "Hello from the shell\n",
        "0 lost, 0 duplicated",
    ],
    "install.md": ["\nringmq "],
    "console.md": ["Sent 100 messages"],
    "management-api.md": ['"value":1', "hello"],
}


def blocks(page: Path, *languages: str) -> list[str]:
    fenced = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)
    return [text for language, text in fenced if language in languages]


def free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


class Manual(unittest.TestCase):
    def folder(self) -> Path:
        folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, folder)
        return folder

    def succeed(self, *command: str | Path, folder: Path = ROOT, stdin: str = "") -> str:
        result = subprocess.run(command, cwd=folder, input=stdin, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 0, f"{command}\n{result.stdout}\n{result.stderr}")
        return result.stdout

    def type_in(self, commands: str) -> str:
        """Runs shell commands in a folder that has the examples, and the files that the pages speak of."""
        port, console_port = free_ports()

        def moved(text: str) -> str:
            return re.sub(r"\b(61616|8161)\b", lambda it: str(port if it[0] == "61616" else console_port), text)

        folder = self.folder()
        left_by_use = shutil.ignore_patterns("data", "target", "venv")
        shutil.copytree(ROOT / "docs/examples", folder / "docs/examples", ignore=left_by_use)
        (folder / "conf").mkdir()
        for name in ["conf/activemq.xml", "FILE"]:
            (folder / name).write_text(blocks(ROOT / "docs/configuration.md", "xml")[0])
        (folder / "order.json").write_text('{"item": "tea"}')
        for file in filter(Path.is_file, folder.rglob("*")):
            file.write_text(moved(file.read_text()))

        settings = [f"PORT={port}", f"CONSOLE=127.0.0.1:{console_port}", "MAVEN_OPTS=-XX:TieredStopAtLevel=1"]
        script = f"source '{HERE}/shell'\n{moved(commands)}"
        return self.succeed("env", *settings, "timeout", "600", "bash", "-c", script, folder=folder)

    def test_the_commands_of_each_page_work_in_order(self) -> None:
        self.assertLessEqual(set(EXPECTED), {page.name for page in PAGES})
        for page in PAGES:
            lines = "".join(blocks(page, "sh")).replace("\\\n", "").splitlines()
            for line in filter(ELSEWHERE.match, lines):
                print(f"Not run here: {page.name}: {line[:70]}")
            commands = "\n".join(line for line in lines if not ELSEWHERE.match(line))
            if not commands and page.name not in EXPECTED:
                continue
            if "ringmq serve" not in commands:
                commands = f"ringmq serve\necho first | ringmq send orders\n{commands}"
            with self.subTest(page.name):
                output = self.type_in(commands)
                for expected in EXPECTED.get(page.name, []):
                    self.assertIn(expected, output)

    def test_each_sample_of_settings_would_run(self) -> None:
        folder = self.folder()
        certify = "req -x509 -newkey ed25519 -noenc -subj /CN=localhost -keyout key.pem -out chain.pem"
        self.succeed("openssl", *certify.split(), folder=folder)
        password_hash = self.succeed(RINGMQ, "password", stdin="secret").strip()
        samples = [(page.name, text) for page in PAGES for text in blocks(page, "toml", "xml")]
        self.assertGreater(len(samples), 25)
        samples += [(path.name, path.read_text()) for path in ROOT.glob("conf/**/ringmq.toml")]
        for name, text in samples:
            with self.subTest(name, sample=text):
                text = text.replace('"/etc/ringmq/', f'"{folder}/').replace("$argon2id$v=19$...", password_hash)
                (folder / "sample").write_text(text)
                self.succeed(RINGMQ, "config", "check", "sample", folder=folder)

    def test_each_link_leads_to_a_file_and_a_heading(self) -> None:
        for page in PAGES:
            prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.DOTALL)
            for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                        self.assertIn(anchor, [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings])

    def test_prometheus_accepts_the_sample_and_each_alert_fires_when_it_should(self) -> None:
        folder = self.folder()
        rules = Path(shutil.copy(ROOT / "conf/prometheus-alerts.yml", folder)).read_text()
        (folder / "ringmq-password").touch()
        (folder / "prometheus.yml").write_text(blocks(ROOT / "docs/install.md", "yaml")[0])
        self.succeed("promtool", "check", "config", "prometheus.yml", folder=folder)
        self.succeed("promtool", "test", "rules", HERE / "alerts.yml")
        alerts = set(re.findall(r"alert: (\w+)", rules))
        for path in [HERE / "alerts.yml", ROOT / "docs/install.md"]:
            self.assertEqual(set(re.findall(r"\bRingmq\w+", path.read_text())), alerts, path)

    def test_each_query_of_the_dashboard_parses(self) -> None:
        panels = json.loads((ROOT / "conf/grafana-dashboard.json").read_text())["panels"]
        queries = [it["expr"].replace("$__rate_interval", "1m") for panel in panels for it in panel["targets"]]
        rules = [{"record": f"query_{index}", "expr": query} for index, query in enumerate(queries)]
        file = self.folder() / "rules.yml"
        file.write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
        self.assertIn(f"{len(queries)} rules found", self.succeed("promtool", "check", "rules", file))

    def test_the_broker_serves_each_metric_that_the_dashboard_and_the_alerts_name(self) -> None:
        scraped = self.type_in("ringmq serve\necho hello | ringmq send orders\ncurl -u admin localhost:8161/metrics")
        served = set(re.findall(r"^ringmq_\w+", scraped, re.MULTILINE))
        for name in ["grafana-dashboard.json", "prometheus-alerts.yml"]:
            named = set(re.findall(r"\bringmq_\w+", (ROOT / "conf" / name).read_text()))
            self.assertTrue(named, name)
            self.assertEqual(named - served, set(), name)


if __name__ == "__main__":
    unittest.main()
