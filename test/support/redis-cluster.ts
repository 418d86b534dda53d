import { freePort, until } from './processes.js';
import { type RedisServer, startRedis } from './redis.js';

const SLOTS = 16_384;

const send = (node: RedisServer, command: string, ...args: (string | number)[]) =>
  node.with(async (client) => String(await client.call(command, ...args)));

/** Three masters that share the slots, each with a replica that is in step. */
export async function startRedisCluster() {
  const nodes: { server: RedisServer; bus: number }[] = [];
  while (nodes.length < 6) {
    const bus = await freePort();
    const settings = [
      'cluster-enabled yes',
      `cluster-port ${bus}`,
      'cluster-node-timeout 3000',
      'repl-diskless-sync-delay 0',
    ];
    nodes.push({ server: await startRedis({ config: () => [...settings, 'repl-ping-replica-period 1'] }), bus });
  }
  const servers = nodes.map(({ server }) => server);
  const [masters, replicas] = [servers.slice(0, 3), servers.slice(3)];
  const firstSlot = (shard: number) => Math.floor((shard * SLOTS) / masters.length);
  for (const [shard, master] of masters.entries()) {
    await send(master, 'CLUSTER', 'SET-CONFIG-EPOCH', shard + 1);
    await send(master, 'CLUSTER', 'ADDSLOTSRANGE', firstSlot(shard), firstSlot(shard + 1) - 1);
  }
  for (const [index, from] of servers.entries()) {
    for (const { server, bus } of nodes.slice(index + 1))
      await send(from, 'CLUSTER', 'MEET', '127.0.0.1', server.port, bus);
  }
  for (const [shard, replica] of replicas.entries()) {
    const id = await send(masters[shard] as RedisServer, 'CLUSTER', 'MYID');
    await until('a replica to know its master', () => send(replica, 'CLUSTER', 'REPLICATE', id));
  }
  const everywhere =
    (test: (server: RedisServer) => Promise<boolean>, among = servers) =>
    async () =>
      (await Promise.all(among.map(test))).every(Boolean);
  await until(
    'the cluster to form',
    everywhere(async (node) => /cluster_state:ok/.test(await send(node, 'CLUSTER', 'INFO'))),
  );
  await until(
    'all to know the replicas',
    everywhere(async (node) => (await send(node, 'CLUSTER', 'NODES')).match(/slave/g)?.length === 3),
  );
  await until(
    'the replicas to catch up',
    everywhere(async (node) => /link_status:up/.test(await send(node, 'INFO')), replicas),
  );

  /** The master that began with this key's slot, and its replica. */
  async function shardOf(key: string) {
    const slot = Number(await send(replicas[0] as RedisServer, 'CLUSTER', 'KEYSLOT', key));
    const shard = masters.findLastIndex((_, index) => firstSlot(index) <= slot);
    return { master: masters[shard] as RedisServer, replica: replicas[shard] as RedisServer };
  }
  const url = `redis+cluster://${masters.map(({ port }) => `127.0.0.1:${port}`).join(',')}`;
  return { url, masters, shardOf, stop: () => Promise.all(servers.map((server) => server.stop())) };
}
