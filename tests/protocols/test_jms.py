import subprocess

import pytest

from tools import HERE, jars


@pytest.mark.parametrize("body", ["text 😀", b"\x00\xff", {"a": 1, "b": "two"}])
def test_jms_hears_itself(jms, name, body):
    jms.send(f"queue://{name}", body, properties={"size": 2.5}, reply_to="topic://back")
    message = jms.receive(f"queue://{name}")
    assert (message["body"], message["properties"]["size"], message["reply_to"]) == (body, 2.5, "topic://back")


def test_the_java_drivers_compile_without_a_warning(folder):
    options = ["-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-encoding", "UTF-8", "-d", folder]
    subprocess.run(
        ["javac", *options, "-cp", jars("clients"), HERE / "JmsDriver.java", HERE / "QpidJms.java"], check=True
    )
