import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { ROOT } from '../support/processes.js';
import { RELEASE } from '../support/release.js';

/** Unpacks the released chart from the repository's history, with the values that it was tested on. */
export function releasedChart(): { chart: string; everyPart: string } {
  const folder = `${ROOT}.cache/chart-${RELEASE}`;
  mkdirSync(folder, { recursive: true });
  const archive = execFileSync('git', ['archive', RELEASE, 'helm', 'test/deploy/every-part.yaml'], { cwd: ROOT });
  execFileSync('tar', ['-x', '-C', folder], { input: archive });
  return { chart: `${folder}/helm`, everyPart: `${folder}/test/deploy/every-part.yaml` };
}
