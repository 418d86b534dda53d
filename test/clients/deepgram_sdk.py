"""Deepgram's Python SDK: audio, Finalize, CloseStream, then read until the server closes.

With --prerecorded it posts the file instead, or the link in AUDIO_URL. Adds "metadata" to the report.
With CALLBACK_URL set too, the text goes there, and the report has "request_id".
"""

import asyncio
import os

from deepgram import AsyncDeepgramClient, DeepgramClientEnvironment
from deepgram.listen.v1.socket_client import AsyncV1SocketClient
from deepgram.listen.v1.types import ListenV1Error, ListenV1Metadata, ListenV1Results

from common import SAMPLE_RATE, Job, Report, microphone, parse_job, run

MODEL = "nova-3"


async def prerecorded(client: AsyncDeepgramClient, job: Job, report: Report) -> None:
    report.start_clock()
    media, link, callback = client.listen.v1.media, os.environ.get("AUDIO_URL"), os.environ.get("CALLBACK_URL")
    if link:
        reply = await media.transcribe_url(url=link, model=MODEL, callback=callback)
    else:
        reply = await media.transcribe_file(request=job.path.read_bytes(), model=MODEL, callback=callback)
    if callback:
        report.extra["request_id"] = reply.request_id
        return
    report.transcript(reply.results.channels[0].alternatives[0].transcript, final=True)
    report.extra["metadata"] = reply.metadata.model_dump(mode="json", warnings=False)


async def live(client: AsyncDeepgramClient, job: Job, report: Report) -> None:
    async def speak(socket: AsyncV1SocketClient) -> None:
        async for chunk in microphone(job.pcm, report):
            await socket.send_media(chunk)
        await socket.send_finalize()
        await socket.send_close_stream()

    async with client.listen.v1.connect(
        model=MODEL, encoding="linear16", sample_rate=SAMPLE_RATE, interim_results="true"
    ) as socket:
        speaking = asyncio.create_task(speak(socket))
        try:
            async for message in socket:
                if isinstance(message, ListenV1Results):
                    text = message.channel.alternatives[0].transcript
                    report.transcript(text, final=bool(message.is_final))
                elif isinstance(message, ListenV1Metadata):
                    report.extra["metadata"] = message.model_dump(mode="json", warnings=False)
                elif isinstance(message, ListenV1Error):
                    report.error(f"Error message: {message.variant}: {message.description}")
            await speaking  # raises if the server closed before the audio ended
        finally:
            speaking.cancel()


async def drive(job: Job, report: Report) -> None:
    report.extra["metadata"] = None
    ws_url = job.base_url.replace("http", "ws", 1)
    environment = DeepgramClientEnvironment(base=job.base_url, production=ws_url, agent=ws_url, agent_rest=job.base_url)
    client = AsyncDeepgramClient(api_key=job.token, environment=environment)
    await (prerecorded if "prerecorded" in job.flags else live)(client, job, report)


if __name__ == "__main__":
    run(drive, parse_job("prerecorded"), Report("deepgram-python", "deepgram-sdk"))
