"""Pipecat: input transport -> DeepgramFluxSTTService -> user aggregator, with no VAD, so the server decides each turn.

Adds "turns" to the report. It changes the key terms to "Good-Bye", which the service sends as Configure.
"""

# ruff: noqa: I001  (the first import sets Pipecat's telemetry and logging)
from pipecat_stt import TAIL_SECONDS, Caller, Listener

import asyncio

from pipecat.frames.frames import ErrorFrame, InputAudioRawFrame, STTUpdateSettingsFrame
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMContextAggregatorPair, UserTurnStoppedMessage
from pipecat.services.deepgram.flux.stt import DeepgramFluxSTTService
from pipecat.workers.runner import WorkerRunner

from common import GRACE_SECONDS, SAMPLE_RATE, Job, Report, microphone, parse_job, run


async def drive(job: Job, report: Report) -> None:
    turns = report.extra["turns"] = []
    caller = Caller()
    # A microphone goes on while its process waits for a core, and a file does not. Pipecat would fill that wait with
    # silence, in the middle of a word.
    url = f"ws{job.base_url[4:]}/v2/listen"
    stt = DeepgramFluxSTTService(api_key=job.token, url=url, watchdog_min_timeout=GRACE_SECONDS)
    user = LLMContextAggregatorPair(LLMContext()).user()
    worker = PipelineWorker(Pipeline([caller, stt, user]), observers=[Listener(stt, report)])
    turn_open = False

    @user.event_handler("on_user_turn_started")
    async def turn_started(*_: object) -> None:
        nonlocal turn_open
        turn_open = True

    @user.event_handler("on_user_turn_stopped")
    async def turn_stopped(_user: object, _why: object, message: UserTurnStoppedMessage) -> None:
        nonlocal turn_open
        turn_open = False
        turns.append({"text": message.content or "", "at": report.now()})

    @stt.event_handler("on_error")
    async def failed(_stt: object, frame: ErrorFrame) -> None:
        report.error(frame.error)

    async def speak() -> None:
        await caller.ready.wait()
        await worker.queue_frame(STTUpdateSettingsFrame(delta=stt.Settings(keyterm=["Good-Bye"])))
        async for chunk in microphone(job.pcm, report, lambda: report.now() < job.seconds + TAIL_SECONDS or turn_open):
            await caller.push_audio_frame(InputAudioRawFrame(chunk, SAMPLE_RATE, 1))
        await worker.stop_when_done()

    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    speaking = asyncio.create_task(speak())
    try:
        await runner.run()
    finally:
        speaking.cancel()


if __name__ == "__main__":
    run(drive, parse_job(), Report("pipecat-flux", "pipecat-ai"))
