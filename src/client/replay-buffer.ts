/** Audio, or a Finalize in its place. */
export type Outgoing = Uint8Array<ArrayBuffer> | 'Finalize';

/** What a new connection would have to be sent. Positions count bytes from the start of the stream. */
export class ReplayBuffer {
  entries: Outgoing[] = [];
  start = 0;
  end = 0;

  add(entry: Outgoing): void {
    this.entries.push(entry);
    if (entry !== 'Finalize') this.end += entry.length;
  }

  /** Answers come in order, so this is the oldest. */
  answerFinalize(): void {
    const index = this.entries.indexOf('Finalize');
    if (index >= 0) this.entries.splice(index, 1);
  }

  /** Forgets the audio before `position`, but no Finalize: each is still owed its answer. */
  release(position: number): void {
    const kept: Outgoing[] = [];
    for (const entry of this.entries) {
      if (entry === 'Finalize' || this.start >= position) {
        kept.push(entry);
        continue;
      }
      const released = Math.min(entry.length, position - this.start);
      this.start += released;
      if (released < entry.length) kept.push(entry.subarray(released));
    }
    this.entries = kept;
  }
}
