// Takes Twilio Media Streams, sends each call's two tracks to Belay as two channels, and prints what each side says.
import { createHmac, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { WebSocket, WebSocketServer } from 'ws';
import { Tracks } from './tracks.js';

type TwilioMessage =
  | { event: 'start'; start: { callSid: string } }
  | { event: 'media'; media: { track: 'inbound' | 'outbound'; timestamp: string; payload: string } }
  | { event: 'connected' | 'stop' | 'dtmf' | 'mark' };

type BelayMessage =
  | { type: 'Results'; channel_index: [0 | 1, 2]; channel: { alternatives: [{ transcript: string }] } }
  | { type: 'Metadata' };

const TRACKS = ['inbound', 'outbound'] as const;
const QUIET_MS = 1000;

const BELAY_URL = setting('BELAY_URL', 'http://127.0.0.1:8080');
const BELAY_TOKEN = setting('BELAY_TOKEN');
const TWILIO_AUTH_TOKEN = setting('TWILIO_AUTH_TOKEN');
const STREAM_URL = setting('STREAM_URL');

function setting(name: string, usual?: string): string {
  const value = process.env[name] || usual;
  if (value) return value;
  console.error(`Set ${name}: README.md says what it is.`);
  process.exit(2);
}

/** Twilio signs the URL that the TwiML names, at times with a slash added. */
function signedByTwilio(signature: string): boolean {
  const given = Buffer.from(signature, 'base64');
  return [STREAM_URL, `${STREAM_URL}/`].some((url) => {
    const expected = createHmac('sha1', TWILIO_AUTH_TOKEN).update(url).digest();
    return given.length === expected.length && timingSafeEqual(given, expected);
  });
}

function dialBelay(): WebSocket {
  const url = new URL('/v1/listen?encoding=mulaw&sample_rate=8000&channels=2&multichannel=true', BELAY_URL);
  return new WebSocket(url, { headers: { authorization: `Token ${BELAY_TOKEN}` }, handshakeTimeout: 5000 });
}

function bridge(twilio: WebSocket, belay: WebSocket): void {
  const tracks = new Tracks();
  let call = '';
  let unfinalized = false;
  const sendAudio = (audio: Buffer) => audio.length > 0 && belay.send(audio);
  const sendControl = (type: string) => {
    sendAudio(tracks.flush());
    belay.send(JSON.stringify({ type }));
  };

  // Some calls send nothing in silence. Belay would then see no end to the turn, and in time close the stream.
  const quiet = setInterval(() => {
    sendControl(unfinalized ? 'Finalize' : 'KeepAlive');
    unfinalized = false;
  }, QUIET_MS);

  twilio.on('message', (data) => {
    try {
      const message: TwilioMessage = JSON.parse(data.toString());
      if (message.event === 'start') call = message.start.callSid;
      if (message.event === 'stop') twilio.close();
      if (message.event !== 'media') return;
      const { track, timestamp, payload } = message.media;
      if (!/^\d+$/.test(timestamp)) throw new Error('a timestamp is not a number');
      sendAudio(tracks.add(track === 'inbound' ? 0 : 1, Number(timestamp), Buffer.from(payload, 'base64')));
      unfinalized = true;
      quiet.refresh();
    } catch (error) {
      console.error(`${call}: not a message of Twilio's: ${error}`);
      twilio.close(1007);
    }
  });
  twilio.on('error', (error) => console.error(`${call}: Twilio: ${error.message}`));
  twilio.on('close', () => {
    clearInterval(quiet);
    // Belay sends the last words, and then closes.
    sendControl('CloseStream');
  });

  belay.on('message', (data) => {
    const message: BelayMessage = JSON.parse(data.toString());
    if (message.type !== 'Results') return;
    const text = message.channel.alternatives[0].transcript;
    if (text) console.log(JSON.stringify({ call, track: TRACKS[message.channel_index[0]], text }));
  });
  belay.on('close', (code, reason) => {
    console.error(`${call}: ended with ${code} ${reason}`);
    twilio.close();
  });
}

const streams = new WebSocketServer({ noServer: true, maxPayload: 64 * 1024 });
const server = createServer((_, response) => response.writeHead(426).end());

// Belay is dialled before Twilio is accepted, so no audio has to wait for it.
server.on('upgrade', async (request, socket, head) => {
  const refuse = (status: string) => socket.end(`HTTP/1.1 ${status}\r\ncontent-length: 0\r\n\r\n`);
  socket.on('error', () => socket.destroy());
  if (!signedByTwilio(String(request.headers['x-twilio-signature']))) {
    console.error('refused a stream whose signature does not match: check STREAM_URL and TWILIO_AUTH_TOKEN');
    return refuse('403 Forbidden');
  }
  const belay = dialBelay().on('error', (error) => console.error(`Belay: ${error.message}`));
  try {
    await once(belay, 'open');
  } catch {
    return refuse('503 Service Unavailable');
  }
  // If Twilio has left meanwhile, Belay closes the unused stream as idle.
  streams.handleUpgrade(request, socket, head, (twilio) => bridge(twilio, belay));
});

server.listen(Number(setting('PORT', '3000')), setting('HOST', '127.0.0.1'), () => {
  console.error(`listening on port ${(server.address() as AddressInfo).port}`);
});
