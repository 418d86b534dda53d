import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Process, until } from '../../test/support/processes.js';

const SCRIPT = join(import.meta.dirname, 'faster_whisper_peer.py');
const MODEL_FOLDER = '.cache/faster-whisper-base';
const PATIENCE_MS = 900_000;

export interface Timed {
  readonly text: string;
  readonly ms: number;
}

/** faster-whisper, in the Python that BELAY_BENCH_PYTHON names. */
export class FasterWhisper {
  readonly process = new Process(process.env.BELAY_BENCH_PYTHON ?? 'python3', [SCRIPT, MODEL_FOLDER]);

  async transcribe(pcm: Buffer, wordTimes: boolean): Promise<Timed> {
    const { process: peer } = this;
    const folder = mkdtempSync(join(tmpdir(), 'belay-bench-'));
    const path = join(folder, 'audio.pcm');
    writeFileSync(path, pcm);
    peer.stdout = '';
    peer.child.stdin?.write(`${JSON.stringify({ path, word_times: wordTimes })}\n`);
    await until('faster-whisper', () => peer.stdout.endsWith('\n') || !peer.alive, PATIENCE_MS);
    rmSync(folder, { recursive: true });
    if (!peer.alive) throw new Error(`faster-whisper did not run (see bench/README.md): ${peer.stderr.slice(-400)}`);
    return JSON.parse(peer.stdout);
  }
}
