// Pinning and accounting, as Linux does them.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import type { Process } from '../test/support/processes.js';

const statusOf = (pid: number | undefined, field: string): string =>
  readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${field}:\\s*(\\S+)`, 'm'))?.[1] ?? '';

const allowed = statusOf(process.pid, 'Cpus_allowed_list')
  .split(',')
  .flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, i) => first + i);
  });
const [load = 0, subject = load, helper = load] = allowed;

/** `subject` runs the process that is measured, alone. With two cores, its helper shares the load generator's. */
export const CORES = { load, subject, helper };

/** A process and its children, such as a gateway's voice model. */
const withChildren = (pid: number | undefined): string[] => [
  `${pid}`,
  ...(readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? []),
];

export function pin(pid: number | undefined, ...cores: number[]): void {
  for (const each of pid === process.pid ? [`${pid}`] : withChildren(pid)) {
    execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', cores.join(), each]);
  }
}

/** Where it shares the load generator's core it gives way, since real clients do not wait for a server's CPU. */
export function pinHelper(pid: number | undefined): void {
  pin(pid, CORES.helper);
  if (CORES.helper === CORES.load) execFileSync('chrt', ['--all-tasks', '--idle', '--pid', '0', `${pid}`]);
}

/** The unit of times in /proc, whatever the kernel's own tick. */
const TICK_MS = 10;

/** User and kernel time of a process, with that of its threads and children that have ended. */
function cpuMsOf(pid: string): number {
  const afterName = readFileSync(`/proc/${pid}/stat`, 'utf8').replace(/^.*\) /, '');
  const ticks = afterName.split(' ').slice(11, 15).map(Number);
  return TICK_MS * ticks.reduce((sum, each) => sum + each);
}

/** Of a process and its children. */
export const cpuMs = ({ child: { pid } }: Process): number =>
  withChildren(pid).reduce((sum, each) => sum + cpuMsOf(each), 0);

/** Of this process and the commands that it has waited for. Servers that still run do not count. */
export const ownCpuMs = (): number => cpuMsOf('self');

export const residentKiB = ({ child }: Process): number => Number(statusOf(child.pid, 'VmRSS'));

/** Of a process and its children, summed. */
export const peakResidentKiB = ({ child }: Process): number =>
  withChildren(child.pid).reduce((sum, pid) => sum + Number(statusOf(Number(pid), 'VmHWM')), 0);

/** Of a process and its children. Files that are mapped into memory do not count, since the system can drop them. */
export const anonymousKiB = ({ child }: Process): number =>
  withChildren(child.pid).reduce((sum, pid) => sum + Number(statusOf(Number(pid), 'RssAnon')), 0);
