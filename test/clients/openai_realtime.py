"""OpenAI's Python SDK: a client secret, then a transcription session with server VAD.

The SDK builds its events without checking them, so each is checked here against the SDK's own types.
"""

import asyncio
import base64

import numpy
import soxr
from openai import AsyncOpenAI
from openai.resources.realtime.realtime import AsyncRealtimeConnection
from openai.types.realtime import ClientSecretCreateResponse, RealtimeServerEvent
from pydantic import TypeAdapter

from common import SAMPLE_RATE, Job, Report, microphone, parse_job, run

TAIL_SECONDS = 2  # a caller's line stays open after the last word
EVENT = TypeAdapter(RealtimeServerEvent)


async def drive(job: Job, report: Report) -> None:
    async def speak(connection: AsyncRealtimeConnection) -> None:
        pcm = soxr.resample(
            numpy.frombuffer(job.pcm + bytes(TAIL_SECONDS * SAMPLE_RATE * 2), "<i2"), SAMPLE_RATE, 24_000
        )
        async for chunk in microphone(pcm.tobytes(), report, frame_bytes=960):
            await connection.input_audio_buffer.append(audio=base64.b64encode(chunk).decode())
        # Its answer follows every turn, and so marks the end.
        await connection.input_audio_buffer.clear()

    base_url = f"{job.base_url}/v1"
    session = {"type": "transcription", "audio": {"input": {"transcription": {"model": "gpt-4o-transcribe"}}}}
    secrets = AsyncOpenAI(api_key=job.token, base_url=base_url).realtime.client_secrets
    secret = ClientSecretCreateResponse.model_validate_json(
        (await secrets.with_raw_response.create(session=session)).text
    )

    client = AsyncOpenAI(api_key=secret.value, base_url=base_url)
    async with client.realtime.connect(extra_query={"intent": "transcription"}) as connection:
        await connection.session.update(session=session)
        speaking = asyncio.create_task(speak(connection))
        try:
            while (event := EVENT.validate_json(await connection.recv_bytes())).type != "input_audio_buffer.cleared":
                if event.type == "conversation.item.input_audio_transcription.delta":
                    report.transcript(event.delta, final=False)
                elif event.type == "conversation.item.input_audio_transcription.completed":
                    report.transcript(event.transcript, final=True)
                elif event.type == "error":
                    report.error(event.error.message)
        finally:
            speaking.cancel()


if __name__ == "__main__":
    run(drive, parse_job(), Report("openai-realtime-python", "openai"))
