// Engines that took the same cores unasked must divide them. To be counted, each keeps a mark fresh in a folder that
// they all share. A mark is an empty folder, so neither making nor removing one can harm a file.
import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, rmdirSync, statSync, utimesSync } from 'node:fs';
import { hostname, tmpdir } from 'node:os';
import { join } from 'node:path';

const COUNT_EVERY_MS = 500;
/** An engine that was killed or frozen stops counting after this long. */
const STALE_MARK_MS = 5000;

/** Tells `counted`, now and from then on, how many of this user's engines have named these `cores`, with this one. */
export function countEngines(cores: string, counted: (engines: number) => void): void {
  const group = createHash('sha256').update(`${hostname()} ${process.getuid?.()} ${cores}`).digest('hex');
  const folder = join(tmpdir(), `belay-engines-${group.slice(0, 12)}`);
  const own = join(folder, randomUUID());
  const count = (): void => {
    const now = new Date();
    mkdirSync(own, { recursive: true });
    utimesSync(own, now, now);
    const marks = readdirSync(folder).map((name) => join(folder, name));
    const stale = marks.filter((mark) => Math.abs(now.getTime() - statSync(mark).mtimeMs) > STALE_MARK_MS);
    counted(marks.length - stale.length);
    for (const mark of stale) rmdirSync(mark);
  };
  attempt(count);
  setInterval(() => attempt(count), COUNT_EVERY_MS).unref();
  process.once('exit', () => attempt(() => rmdirSync(own)));
}

function attempt(step: () => void): void {
  try {
    step();
  } catch {
    // Another engine has just removed a mark, or the file system is read-only. The last count stands.
  }
}
