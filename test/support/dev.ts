import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { belay, freePort, type Process, until } from './processes.js';

/** It would otherwise ask the hub for Silero. */
const NO_HUB = 'http://127.0.0.1:1';

/** A real `belay dev`, apart from any that the user runs. It keeps its port and secret across `start()`. */
export class Dev {
  /** For scratch files too. */
  readonly folder = mkdtempSync(join(tmpdir(), 'belay-dev-'));
  /** What another command needs in order to find it. */
  readonly env = { XDG_STATE_HOME: this.folder, BELAY_SECRET: undefined, BELAY_TOKEN: undefined, HF_ENDPOINT: NO_HUB };
  process!: Process;
  port = 0;
  cwd: string | undefined;

  constructor(readonly model = 'callsign') {}

  get url() {
    return `http://127.0.0.1:${this.port}`;
  }

  async start(...flags: string[]) {
    this.port ||= await freePort();
    this.process = belay(['dev', '--model', this.model, '--port', String(this.port), ...flags], this.env, this.cwd);
    await until('belay dev to start', () => this.process.stdout.includes(' transcribe ') || !this.process.alive);
    if (!this.process.alive) throw new Error(`belay dev did not start: ${this.process.stderr}`);
  }

  async remove() {
    await this.process?.kill();
    rmSync(this.folder, { recursive: true });
  }
}
