import { type ExecFileException, execFile } from 'node:child_process';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import type { RecognizerOptions } from './runtime.js';

/**
 * Runs a script that tries a model in a process of its own, and gives what it printed. sherpa-onnx answers a bad
 * file by ending the process, worker threads and all, so only another process can turn that into a message.
 */
export async function tryModel(script: URL, options: RecognizerOptions): Promise<string> {
  const folder = dirname(options.model.files.tokens);
  const args = [fileURLToPath(script), JSON.stringify(options)];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args).catch((failure: ExecFileException) => {
    if (failure.signal === 'SIGKILL') throw new Error(`loading ${folder} was killed: give the engine more memory`);
    throw new Error(
      `sherpa-onnx cannot run the model in ${folder} (${complaint(failure)}): ` +
        'check that its files are whole and belong together',
    );
  });
  if (/fallback to cpu/i.test(stderr)) {
    throw new Error(`this build of sherpa-onnx has no "${options.provider}" provider: use --provider cpu`);
  }
  return stdout;
}

/** Where a dying process names its cause: an uncaught C++ exception, sherpa-onnx's own log, or Node's error. */
const COMPLAINTS = [/what\(\):\s*(.+)/, /^\S+\.(?:cc|h):\S+ (.+)/m, /^\w*Error: (.+)/m];

function complaint({ stderr = '', signal, code }: ExecFileException): string {
  const cause = COMPLAINTS.map((pattern) => pattern.exec(stderr)?.[1]).find(Boolean);
  return cause?.slice(0, 300) ?? `it ended with ${signal ?? code}`;
}
