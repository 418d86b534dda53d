"""A Pipecat agent that hears through Belay, and reads back each turn as a radio operator would.

It takes 16-bit mono audio at 16 kHz on standard input, and prints the conversation.
"""

import asyncio
import os
import sys
import time

from loguru import logger
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADState
from pipecat.frames.frames import (
    ErrorFrame,
    Frame,
    InputAudioRawFrame,
    LLMContextFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
    StartFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    AssistantTurnStoppedMessage,
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
    UserTurnStoppedMessage,
)
from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
from pipecat.services.deepgram.stt import DeepgramSTTService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

SAMPLE_RATE = 16_000
CHUNK_SECONDS = 0.02
CHUNK_BYTES = 2 * round(SAMPLE_RATE * CHUNK_SECONDS)
LINGER_SECONDS = 5  # Pipecat waits up to 3 s on a turn that sounds unfinished


class PacingVAD(SileroVADAnalyzer):
    """Lets the input wait until each chunk has been judged.

    Audio passes speech-to-text before it reaches the VAD. A recording could run ahead of the VAD on a busy machine,
    and the Finalize for one turn would then land inside the next.
    """

    def __init__(self) -> None:
        super().__init__()
        self.judged = asyncio.Semaphore(0)

    async def analyze_audio(self, buffer: bytes) -> VADState:
        state = await super().analyze_audio(buffer)
        self.judged.release()
        return state


class StandardInput(BaseInputTransport):
    """Where a phone line or WebRTC would be. A recording is played no faster than it was spoken."""

    def __init__(self, vad: PacingVAD) -> None:
        super().__init__(TransportParams(audio_in_enabled=True))
        self._pace = vad.judged

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)
        self.create_task(self._play())

    async def _play(self) -> None:
        due = time.monotonic()
        while chunk := await asyncio.to_thread(sys.stdin.buffer.read, CHUNK_BYTES):
            await self._push(chunk)
            due += CHUNK_SECONDS
            await asyncio.sleep(due - time.monotonic())
        for _ in range(round(LINGER_SECONDS / CHUNK_SECONDS)):
            await self._push(b"")
            await asyncio.sleep(CHUNK_SECONDS)
        await self.pipeline_worker.stop_when_done()

    async def _push(self, chunk: bytes) -> None:
        await self.push_audio_frame(InputAudioRawFrame(chunk.ljust(CHUNK_BYTES, b"\0"), SAMPLE_RATE, 1))
        await self._pace.acquire()


class ReadBack(FrameProcessor):
    """Where a language model would be. It takes and gives the same frames as Pipecat's LLM services."""

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if not isinstance(frame, LLMContextFrame):
            await self.push_frame(frame, direction)
            return
        match frame.context.get_messages()[-1]:
            case {"role": "user", "content": str(heard)}:
                await self.push_frame(LLMFullResponseStartFrame())
                await self.push_frame(LLMTextFrame(f"I read back: {heard}"))
                await self.push_frame(LLMFullResponseEndFrame())


async def converse(url: str, token: str) -> bool:
    """Runs until the audio ends. Gives False if speech-to-text failed, which Pipecat logs."""
    # The only line that knows of Belay. Pipecat sends Finalize when its VAD stops, and Belay's answer ends the turn.
    stt = DeepgramSTTService(api_key=token, base_url=url)

    vad = PacingVAD()
    # Input that waits for the VAD is not a muted microphone.
    params = LLMUserAggregatorParams(vad_analyzer=vad, audio_idle_timeout=0)
    turns = LLMContextAggregatorPair(LLMContext(), user_params=params)
    user, assistant = turns.user(), turns.assistant()
    worker = PipelineWorker(Pipeline([StandardInput(vad), stt, user, ReadBack(), assistant]))
    errors: list[str] = []

    async def heard(_user: object, _strategy: object, message: UserTurnStoppedMessage) -> None:
        print(f"caller: {message.content}", flush=True)

    async def answered(_assistant: object, message: AssistantTurnStoppedMessage) -> None:
        print(f"agent: {message.content}", flush=True)

    async def failed(_stt: object, frame: ErrorFrame) -> None:
        errors.append(frame.error)
        await worker.cancel()

    user.add_event_handler("on_user_turn_stopped", heard)
    assistant.add_event_handler("on_assistant_turn_stopped", answered)
    stt.add_event_handler("on_error", failed)

    runner = WorkerRunner()
    await runner.add_workers(worker)
    await runner.run()
    return not errors


if __name__ == "__main__":
    logger.remove()
    logger.add(sys.stderr, level="WARNING")
    token = os.environ.get("BELAY_TOKEN") or sys.exit("Set BELAY_TOKEN: README.md says how.")
    sys.exit(0 if asyncio.run(converse(os.environ.get("BELAY_URL", "http://127.0.0.1:8080"), token)) else 1)
