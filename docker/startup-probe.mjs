// Usage: node startup-probe.mjs OWN_ADMIN_URL PEERS_ADMIN_URL
//
// The chart's startup probe for a gateway. A valid configuration can still be wrong: a pool's address, a canary's text,
// a plan that tenants hold. So a new gateway has not started while it has a fault that a serving gateway is free of,
// and the rollout stops there. A fault that they all share, such as a pool that is down, holds nothing back.
import { lookup } from 'node:dns/promises';

const TIMEOUT_MS = 2000;
const DECODING = ['healthy', 'full', 'draining'];

/**
 * What a gateway cannot serve, and whether it can serve anything. Throws unless it is ready.
 * @param {URL} admin
 */
async function examine(admin) {
  const get = (/** @type {string} */ path) => fetch(new URL(path, admin), { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const [ready, metrics] = await Promise.all([get('/readyz'), get('/metrics')]);
  if (!ready.ok) throw new Error(`the gateway is not ready: ${await ready.text()}`);
  const text = await metrics.text();
  const series = (/** @type {string} */ name) =>
    [...text.matchAll(new RegExp(`^${name}\\{(.*)\\} (\\S+)`, 'gm'))].map(([, labels = '', value]) => ({
      labels: Object.fromEntries([...labels.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1))),
      isSet: Number(value) > 0,
    }));

  const backends = series('belay_backends');
  const working = backends.filter(({ labels, isSet }) => isSet && DECODING.includes(labels.state));
  const down = backends.filter(({ labels }) => !working.some((backend) => backend.labels.pool === labels.pool));
  const planless = series('belay_missing_plan').filter(({ isSet }) => isSet);
  const faults = new Set([
    ...down.map(({ labels }) => `pool ${labels.pool} has no working backend`),
    ...planless.map(({ labels }) => `tenant ${labels.tenant} is on a plan that does not exist`),
  ]);
  return { faults, serves: working.length > 0 };
}

/**
 * The gateways behind one name that take calls now.
 * @param {URL} peers
 */
async function servingPeers(peers) {
  const addresses = await lookup(peers.hostname, { all: true, family: 4 }).catch(() => []);
  const replies = await Promise.allSettled(
    addresses.map(({ address }) => examine(new URL(`http://${address}:${peers.port}`))),
  );
  return replies.flatMap((reply) => (reply.status === 'fulfilled' && reply.value.serves ? reply.value : []));
}

try {
  const [own = '', peers = ''] = process.argv.slice(2);
  const { faults } = await examine(new URL(own));
  const others = faults.size > 0 ? await servingPeers(new URL(peers)) : [];
  const ownFaults = [...faults].filter((fault) => others.some((other) => !other.faults.has(fault)));
  if (ownFaults.length > 0) throw new Error(`other gateways serve what this one cannot: ${ownFaults.join('; ')}`);
} catch (error) {
  console.error(/** @type {Error} */ (error).message);
  process.exitCode = 1;
}
