import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { cpus, networkInterfaces } from 'node:os';
import { Argument, Command } from 'commander';
import { latencyChart } from './chart.js';
import { markdownTable } from './figures.js';
import { CORES, pin } from './machine.js';
import { ahead, hesitations } from './measures/ahead.js';
import { capacity } from './measures/capacity.js';
import { commit } from './measures/commit.js';
import { length, proxy, quiet, streams } from './measures/cost.js';
import { file } from './measures/file.js';
import { curve, finalize } from './measures/finalize.js';
import { flux } from './measures/flux.js';
import { interfaces } from './measures/interfaces.js';
import { keys } from './measures/keys.js';
import { type Measure, Trial } from './measures/measure.js';
import { parakeet, parakeetError } from './measures/parakeet.js';
import { parakeetCalls, parakeetFinalize, parakeetLongTurn } from './measures/parakeet-live.js';
import { text } from './measures/text.js';
import { endpoint, idle } from './measures/turns.js';
import { uploads } from './measures/uploads.js';
import { faint, hold, noisy } from './measures/voice.js';
import { whisperCall, whisperFile } from './measures/whisper.js';

const MEASURES: Record<string, Measure> = {
  parakeet,
  'parakeet-error': parakeetError,
  'parakeet-finalize': parakeetFinalize,
  'parakeet-long-turn': parakeetLongTurn,
  'parakeet-calls': parakeetCalls,
  finalize,
  ahead,
  hesitations,
  commit,
  curve,
  capacity,
  proxy,
  quiet,
  streams,
  length,
  idle,
  endpoint,
  noisy,
  hold,
  faint,
  flux,
  file,
  uploads,
  keys,
  'whisper-file': whisperFile,
  'whisper-call': whisperCall,
  text,
  interfaces,
};

const command = new Command('npm run bench --')
  .description('Measures Belay against its rivals. It needs Linux, two cores and an otherwise idle machine.')
  .addArgument(new Argument('[measures...]', 'which to run; all by default').choices(Object.keys(MEASURES)))
  .option('--short', 'brief runs, to see that all works; the figures mean little')
  .option('--rounds <count>', 'runs behind each median (default: 3, or 1 with --short)')
  .option(
    '--recordings <folder>',
    'English sentences of under 30 s, each with its words in a .txt. The live measures take calls',
  )
  .option('--out <folder>', 'for results.json and latency.svg', '.cache/bench')
  .addHelpText(
    'after',
    ['', ...Object.entries(MEASURES).map(([name, { about }]) => `  ${name.padEnd(15)} ${about}`)].join('\n'),
  )
  .parse();
const options = command.opts<{ short?: boolean; rounds?: string; out: string; recordings?: string }>();
const chosen = Object.entries(MEASURES).filter(([name, { needsRecordings }]) =>
  command.args.length === 0 ? options.recordings || !needsRecordings : command.args.includes(name),
);
const rounds = Number(options.rounds ?? (options.short ? 1 : 3));

if (!Number.isInteger(rounds) || rounds < 1) command.error('--rounds takes a whole number from 1');
if (!options.recordings && chosen.some(([, measure]) => measure.needsRecordings)) command.error('give --recordings');
if (CORES.subject === CORES.load) command.error('the benchmarks need two cores');
for (const program of ['taskset', 'chrt', ...chosen.flatMap(([, { needs }]) => needs)]) {
  const found = spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0;
  if (!found) command.error(`${program} is not on PATH: install it, or name only the measures that do without it`);
}

// The C++ server listens on every interface, so where it can, the whole run moves to a network that has only loopback.
if (Object.keys(networkInterfaces()).some((name) => name !== 'lo')) {
  const isolated = ['--map-root-user', '--net', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh'];
  if (spawnSync('unshare', [...isolated, 'true']).status === 0) {
    const again = [process.execPath, ...process.execArgv, ...process.argv.slice(1)];
    process.exit(spawnSync('unshare', [...isolated, ...again], { stdio: 'inherit' }).status ?? 1);
  }
  console.error("No network namespace could be made, so the C++ server's port is open to this machine's network.");
}

// Exiting is what ends the servers.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
const machine = { cpu: cpus()[0]?.model, cores: cpus().length, node: process.version, pinned: CORES };
pin(process.pid, CORES.load);
mkdirSync(options.out, { recursive: true });

const results: Record<string, unknown> = {};
for (const [name, { about, run }] of chosen) {
  console.log(`\n## ${name}: ${about}\n`);
  const trial = new Trial(options.short ?? false, rounds, options.recordings);
  const startedAt = performance.now();
  const findings = await run(trial);
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  const { checkedTurns, wrongTurns, doubts } = trial;
  console.log(
    `${markdownTable(findings.figures)}\n\n${wrongTurns.length} of ${checkedTurns} turns wrong; ${seconds} s.`,
  );
  for (const doubt of doubts) console.log(`In doubt: ${doubt}.`);
  if (wrongTurns.length > 0) process.exitCode = 1;

  results[name] = { about, ...findings, checkedTurns, wrongTurns, doubts, seconds };
  const report = { date: new Date().toISOString(), machine, short: trial.short, rounds, results };
  writeFileSync(`${options.out}/results.json`, `${JSON.stringify(report, null, 2)}\n`);
  if (findings.curves) writeFileSync(`${options.out}/latency.svg`, latencyChart(findings.curves));
}
console.log(`\nResults are in ${options.out}.`);
process.exit();
