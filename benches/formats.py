"""Times the same events in every format, beside plain text. They take a tenth of a corpus."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from ratios import Bench
from running import require, rows_of, scratch

Event = dict[str, str]
TIME = "2026-03-01T10:00:00.123Z"
MESSAGES = [
    "request completed for user {n} after {ms}ms",
    "cache lookup of session {n} took {ms}ms",
    "accepted connection from 10.0.{ms}.7 on port {n}",
    "upstream timed out after {ms}ms, retrying",
    'request failed: "connection refused" by upstream {n}',
]


def plain(event: Event) -> str:
    return f"{event['time']} {event['level']} [{event['service']}] {event['msg']}\n"


def docker(event: Event) -> str:
    line = {"log": plain(event), "stream": "stdout", "time": TIME}
    return json.dumps(line, separators=(",", ":")) + "\n"


def logfmt(event: Event) -> str:
    message = json.dumps(event["msg"])
    return f"time={TIME} level={event['level']} service={event['service']} msg={message}\n"


def access(event: Event) -> str:
    request = f"GET /{event['service']}?q={quote(event['msg'])} HTTP/1.1"
    return f'192.0.2.1 - - [01/Mar/2026:10:00:00 +0000] "{request}" 200 512 "-" "curl/8.5"\n'


def csv(event: Event) -> str:
    message = event["msg"].replace('"', '""')
    return f'{TIME},{event["level"]},{event["service"]},"{message}"\n'


@dataclass
class Job:
    name: str
    options: str
    write: Callable[[Event], str]
    head: str = ""
    encoding: str = "utf-8"


JOBS = [
    Job("Plain text", "", plain),
    Job("Plain text in UTF-16", "", plain, encoding="utf-16"),
    Job("Plain text", "--tokenizer social", plain),
    Job("Plain text", "--ngram 2", plain),
    Job("JSON lines", "", lambda event: json.dumps(event) + "\n"),
    Job("JSON lines", "--field msg", lambda event: json.dumps(event) + "\n"),
    Job("JSON array", "", lambda event: json.dumps(event) + ",", head="["),
    Job("Pretty-printed JSON", "", lambda event: json.dumps(event, indent=2) + "\n"),
    Job("Docker", "", docker),
    Job("CRI", "", lambda event: f"{TIME} stdout F {plain(event)}"),
    Job("Syslog", "--format syslog", lambda event: f"<13>Mar  1 10:00:00 box a[7]: {plain(event)}"),
    Job("logfmt", "", logfmt),
    Job("logfmt", "--field msg", logfmt),
    Job("Access log", "", access),
    Job("Access log", "--field query", access),
    Job("CSV", "--format csv --field msg", csv, head="time,level,service,msg\n"),
]


def events(count: int) -> list[Event]:
    rng = random.Random(1)
    return [
        {
            "time": TIME,
            "level": rng.choice(["INFO", "INFO", "DEBUG", "WARN"]),
            "service": rng.choice(["checkout", "auth", "search", "billing"]),
            "msg": rng.choice(MESSAGES).format(n=rng.randrange(9999), ms=rng.randrange(250)),
        }
        for _ in range(count)
    ]


def measure(bench: Bench) -> None:
    sample, repeats = events(1000), bench.megabytes
    expected = repeats * sum("upstream" in event["msg"] for event in sample)
    with scratch(bench.folder) as folder:
        bare, file = folder / "plain", folder / "input"
        bare.write_text("".join(map(plain, sample)) * repeats)
        baseline = bench.timed("count", "--top", "10", "--format", "plain", bare)
        for job in JOBS:
            text = job.head + "".join(map(job.write, sample)) * repeats
            file.write_bytes(text.encode(job.encoding))
            command = ("count", *job.options.split())
            rows = rows_of(bench.output(*command, "--kind", "all", file).decode())
            found = sum(count for word, count in rows if word.split()[0] == "upstream")
            name = f"{job.name}, `{job.options}`" if job.options else job.name
            require(found == expected, f"{name} counts {found}, not {expected}")
            timed = bench.timed(*command, "--top", "10", file)
            bench.compare({name: timed}, "`--format plain`", baseline)
