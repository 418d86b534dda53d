import { Process, ROOT } from '../support/processes.js';

export const RUN = `${ROOT}test/clients/run`;

/** What a library handed to its application. Times are seconds since the first audio. */
export interface Report {
  text: string;
  finals: { text: string; at: number }[];
  interims: number;
  errors: string[];
  /** Deepgram's SDKs', for a request with a callback. */
  request_id?: string;
  /** Pipecat's. */
  vad_stops?: number[];
  latencies?: number[];
  turns?: { text: string; at: number }[];
  /** LiveKit's. */
  end_of_speech?: number[];
}

/** Runs a stock client. `command` is a driver's name and its flags. */
export async function drive(command: string, url: string, token: string, path: string): Promise<Report> {
  const [name = '', ...flags] = command.split(' ');
  const driver = new Process(RUN, [name, url, token, path, ...flags]);
  await driver.exited;
  if (!driver.stdout) throw new Error(`${command} gave no report: ${driver.stderr}`);
  return JSON.parse(driver.stdout);
}
