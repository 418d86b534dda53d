import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Process, until } from '../../test/support/processes.js';
import { silence } from '../../test/support/speech.js';
import { CORES, pin } from '../machine.js';

const PATIENCE_MS = 900_000;

export interface Timed {
  readonly text: string;
  readonly ms: number;
}

/** A rival that one of the scripts beside this file runs, in the Python that BELAY_BENCH_PYTHON names. */
export class PythonPeer {
  readonly process: Process;

  private constructor(
    readonly script: string,
    args: readonly string[],
  ) {
    this.process = new Process(process.env.BELAY_BENCH_PYTHON ?? 'python3', [
      join(import.meta.dirname, script),
      ...args,
    ]);
  }

  /** Gives `use` a peer that has warmed up, on the measured core. */
  static async with<T>(script: string, args: readonly string[], use: (peer: PythonPeer) => Promise<T>): Promise<T> {
    const peer = new PythonPeer(script, args);
    await peer.transcribe(silence(1));
    pin(peer.process.child.pid, CORES.subject);
    return use(peer).finally(() => peer.process.kill());
  }

  async transcribe(pcm: Buffer, wordTimes = false): Promise<Timed> {
    const { process: peer } = this;
    const folder = mkdtempSync(join(tmpdir(), 'belay-bench-'));
    const path = join(folder, 'audio.pcm');
    writeFileSync(path, pcm);
    peer.stdout = '';
    peer.child.stdin?.write(`${JSON.stringify({ path, word_times: wordTimes })}\n`);
    await until(this.script, () => peer.stdout.endsWith('\n') || !peer.alive, PATIENCE_MS);
    rmSync(folder, { recursive: true });
    if (!peer.alive) throw new Error(`${this.script} did not run (see bench/README.md): ${peer.stderr.slice(-400)}`);
    return JSON.parse(peer.stdout);
  }
}
