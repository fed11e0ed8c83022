"""A standalone Spark cluster on loopback: a master and two workers of one core each."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyspark
from pyspark.sql import SparkSession

HOST = "127.0.0.1"
WORKERS = 2
PATIENCE_SECONDS = 180


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def daemon(role: str, arguments: list[str], log: Path) -> Iterator[None]:
    launcher = Path(pyspark.__file__).parent / "bin/spark-class"
    command = [str(launcher), f"org.apache.spark.deploy.{role}", "--host", HOST]
    with log.open("w") as output:
        process = subprocess.Popen(
            [*command, "--webui-port", "0", *arguments], stdout=output, stderr=output
        )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def wait_for(log: Path, text: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while text not in log.read_text():
        if time.monotonic() > deadline:
            raise TimeoutError(f"no {text!r} in {log.name}:\n{log.read_text()}")
        time.sleep(0.1)


@contextmanager
def cluster() -> Iterator[SparkSession]:
    """A session whose tasks run on both workers."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ.update(
            SPARK_HOME=str(Path(pyspark.__file__).parent),
            SPARK_LOCAL_IP=HOST,
            SPARK_LOCAL_DIRS=str(folder),
            # The master and the workers only start executors, so they need no optimizing compiler.
            SPARK_DAEMON_JAVA_OPTS="-XX:TieredStopAtLevel=1",
            SPARK_MASTER_OPTS="-Dspark.master.rest.enabled=false",
            PYSPARK_PYTHON=sys.executable,
        )
        port = free_port()
        master, log = f"spark://{HOST}:{port}", folder / "master.log"
        stack.enter_context(daemon("master.Master", ["--port", str(port)], log))
        wait_for(log, "ALIVE")
        logs = [folder / f"worker-{number}.log" for number in range(WORKERS)]
        for log in logs:
            size = ["--cores", "1", "--memory", "2g", "--work-dir", str(log.with_suffix(""))]
            stack.enter_context(daemon("worker.Worker", [*size, master], log))
        for log in logs:
            wait_for(log, "Successfully registered")
        settings: dict[str, str | int | float | bool | None] = {
            "spark.master": master,
            "spark.driver.host": HOST,
            "spark.executor.memory": "2g",
            "spark.cores.max": WORKERS,
            "spark.scheduler.minRegisteredResourcesRatio": 1.0,
            "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{PATIENCE_SECONDS}s",
            "spark.sql.session.timeZone": "UTC",
            "spark.sql.shuffle.partitions": WORKERS,
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
        }
        yield stack.enter_context(SparkSession.builder.config(map=settings).getOrCreate())
