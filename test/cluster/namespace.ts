import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { ROOT } from '../support/processes.js';

export const TIMEOUT = '--timeout=10m';

export interface Images {
  readonly image: string;
  readonly sherpaImage: string;
  readonly redisImage: string;
  readonly k6Image: string;
  readonly prometheusImage: string;
}

function splitImage(image: string): { repository: string; tag: string } {
  const [, repository, tag] = /^(.+):([\w.-]+)$/.exec(image) ?? [];
  if (!repository || !tag) throw new Error(`give ${image} as REPOSITORY:TAG`);
  return { repository, tag };
}

/** Sets each image in the chart's values, by its key there. */
export const imageFlags = (images: Record<string, string>): string[] =>
  Object.entries(images).map(([key, ref]) => `--set-json=${key}=${JSON.stringify(splitImage(ref))}`);

/** What `helm install` and `helm upgrade` take, for the chart in this folder with the test's values. */
export function chartArguments(folder: string, { image, sherpaImage, redisImage }: Images): string[] {
  const flags = imageFlags({ image, sherpaImage, 'redis.image': redisImage });
  return ['belay', folder, '--wait', TIMEOUT, '--values=test/cluster/values.yaml', ...flags];
}

/** An entry for the `images` of a kustomization. */
export function replaceImage(name: string, image: string): object {
  const { repository, tag } = splitImage(image);
  return { name, newName: repository, newTag: tag };
}

/** Asks once a second, which an API server can bear. Gives up with the probe's last error. */
export async function eventually<T>(probe: () => Promise<T>, seconds = 120): Promise<T> {
  for (const deadline = Date.now() + seconds * 1000; ; await sleep(1000)) {
    try {
      return await probe();
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}

async function run(program: string, args: string[], input?: string): Promise<string> {
  const running = promisify(execFile)(program, args, { cwd: ROOT, maxBuffer: 64 << 20 });
  running.child.stdin?.end(input);
  const { stdout } = await running.catch((error) => {
    throw new Error(`${error.message}${error.stdout}`);
  });
  return stdout.trim();
}

/** A namespace that the test made, and so may delete. */
export class Namespace {
  readonly name: string;

  private constructor(name: string) {
    this.name = name;
  }

  /** Fails if it exists, so that the test cannot touch what someone else has installed. */
  static async create(name: string): Promise<Namespace> {
    await run('kubectl', ['create', 'namespace', name]);
    await run('kubectl', ['label', 'namespace', name, 'pod-security.kubernetes.io/enforce=restricted']);
    return new Namespace(name);
  }

  kubectl(...args: string[]): Promise<string> {
    return run('kubectl', ['--namespace', this.name, ...args]);
  }

  helm(...args: string[]): Promise<string> {
    return run('helm', ['--namespace', this.name, ...args]);
  }

  apply(manifest: string): Promise<string> {
    return run('kubectl', ['--namespace', this.name, 'apply', '--filename=-'], manifest);
  }

  /** Applies one of the repository's kustomizations through an overlay, as a user would. */
  async applyOverlay(base: string, overlay: object): Promise<void> {
    const folder = mkdtempSync(join(tmpdir(), 'belay-overlay-'));
    try {
      const resources = [relative(folder, join(ROOT, base))];
      writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify({ resources, ...overlay }));
      await this.kubectl('apply', '--kustomize', folder);
    } finally {
      rmSync(folder, { recursive: true });
    }
  }

  async pods(component: string): Promise<string[]> {
    const names = await this.kubectl('get', 'pods', `--selector=app.kubernetes.io/component=${component}`, '-oname');
    return names.split('\n').filter(Boolean);
  }

  /** Until the rollout is done and the old pods have really gone: their last seconds are the dangerous ones. */
  async settle(component: string, replicas: number): Promise<void> {
    await this.kubectl('rollout', 'status', `deployment/belay-${component}`, TIMEOUT);
    await eventually(async () => {
      const { length } = await this.pods(component);
      if (length !== replicas) throw new Error(`${component} has ${length} pods, not ${replicas}`);
    }, 300);
  }

  inGateway(...command: string[]): Promise<string> {
    return this.kubectl('exec', 'deployment/belay-gateway', '--', ...command);
  }

  token(tenant: string, ...flags: string[]): Promise<string> {
    return this.inGateway('belay', 'token', '--tenant', tenant, ...flags);
  }

  transcribe(token: string): Promise<string> {
    return this.inGateway(
      'belay',
      'transcribe',
      'samples/three-turns.wav',
      '--url=http://belay:8080',
      '--token',
      token,
    );
  }

  /** A reply's text, fetched from inside a gateway's pod. */
  get(url: string, token = ''): Promise<string> {
    const script = `fetch(process.argv[1], { headers: { authorization: 'Bearer ' + process.argv[2] } })
      .then((response) => response.text()).then(console.log)`;
    return this.inGateway('node', '-e', script, url, token);
  }

  async usageSeconds(token: string): Promise<number> {
    const reply = await this.get('http://belay:8080/v1/usage', token);
    const { audio_seconds: seconds } = JSON.parse(reply);
    if (seconds === undefined) throw new Error(`/v1/usage answered ${reply}`);
    return seconds;
  }

  async delete(): Promise<void> {
    await run('kubectl', ['delete', 'namespace', this.name, TIMEOUT]);
  }
}
