"""What the Python drivers share: the command line, paced audio and the JSON report."""

import argparse
import asyncio
import json
import re
import sys
import time
import wave
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

SAMPLE_RATE = 16_000
FRAME_SECONDS = 0.02
FRAME_BYTES = 640
GRACE_SECONDS = 30  # how far past the end of the audio a run may go


@dataclass(frozen=True)
class Job:
    base_url: str
    token: str
    path: Path
    pcm: bytes
    flags: frozenset[str]

    @property
    def seconds(self) -> float:
        return len(self.pcm) / 2 / SAMPLE_RATE


def parse_job(*flags: str) -> Job:
    """Read the command line, or exit with status 2.

    An empty URL or token makes these libraries fall back on the vendor's host
    or on a key in the environment, so both are refused.
    """
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("base_url", metavar="BASE_URL")
    parser.add_argument("token", metavar="TOKEN")
    parser.add_argument("path", metavar="FILE.wav", type=Path)
    for flag in flags:
        parser.add_argument(f"--{flag}", action="store_true")
    args = parser.parse_args()

    if not re.match(r"https?://[^/:?#]", args.base_url):
        parser.error("BASE_URL must look like http://127.0.0.1:8080")
    if not args.token:
        parser.error("TOKEN must not be empty")
    try:
        with wave.open(str(args.path)) as wav:
            if (wav.getframerate(), wav.getnchannels(), wav.getsampwidth()) != (SAMPLE_RATE, 1, 2):
                raise wave.Error("expected 16 kHz mono PCM16")
            pcm = wav.readframes(wav.getnframes())
    except (OSError, EOFError, wave.Error) as error:
        parser.error(f"{args.path}: {error}")
    chosen = frozenset(flag for flag in flags if getattr(args, flag))
    return Job(args.base_url.rstrip("/"), args.token, args.path, pcm, chosen)


class Report:
    """Collects what the library hands to its application."""

    def __init__(self, client: str, package: str) -> None:
        self.client = client
        self.version = version(package)
        self.finals: list[dict[str, Any]] = []
        self.interims = 0
        self.errors: list[str] = []
        self.extra: dict[str, Any] = {}
        self._zero: float | None = None

    def start_clock(self) -> None:
        if self._zero is None:
            self._zero = time.monotonic()

    def now(self) -> float:
        """Seconds since the first audio was sent."""
        return 0.0 if self._zero is None else round(time.monotonic() - self._zero, 3)

    def transcript(self, text: str, *, final: bool) -> None:
        if text and final:
            self.finals.append({"text": text, "at": self.now()})
        elif text:
            self.interims += 1

    def error(self, error: object) -> None:
        raised = isinstance(error, BaseException)
        self.errors.append(f"{type(error).__name__}: {error}" if raised else str(error))

    def to_json(self) -> str:
        return json.dumps(
            {
                "client": self.client,
                "version": self.version,
                "text": " ".join(final["text"] for final in self.finals),
                "finals": self.finals,
                "interims": self.interims,
                "errors": self.errors,
                **self.extra,
            }
        )


async def microphone(
    pcm: bytes, report: Report, stay_open: Callable[[], bool] = lambda: False, frame_bytes: int = FRAME_BYTES
) -> AsyncIterator[bytes]:
    """Yield 20 ms frames in real time, then silence for as long as stay_open() holds."""
    report.start_clock()
    index = 0
    while (offset := index * frame_bytes) < len(pcm) or stay_open():
        await asyncio.sleep(max(0.0, index * FRAME_SECONDS - report.now()))
        yield pcm[offset : offset + frame_bytes] or bytes(frame_bytes)
        index += 1


def run(drive: Callable[[Job, Report], Awaitable[None]], job: Job, report: Report) -> NoReturn:
    """Run a driver under a deadline, print its report and exit."""

    async def guarded() -> None:
        deadline = asyncio.timeout(job.seconds + GRACE_SECONDS)
        try:
            async with deadline:
                await drive(job, report)
        except Exception as error:  # noqa: BLE001  (whatever a library raises belongs in the report)
            if not deadline.expired():
                report.error(error)
        if deadline.expired():
            report.error(f"driver: still running {GRACE_SECONDS} s after the end of the audio")

    asyncio.run(guarded())
    print(report.to_json(), flush=True)
    sys.exit(1 if report.errors else 0)
