import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, Process, until } from './processes.js';

/** The lines that docs/deploying.md gives for any one gateway. */
export const NGINX_LINES = `
    proxy_http_version 1.1;
    proxy_set_header Host $http_host;
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection $http_connection;
    proxy_request_buffering off;
    proxy_buffering off;
    client_max_body_size 0;
    proxy_read_timeout 1h;
    proxy_send_timeout 1h;
`;

const accepts = (port: number) =>
  new Promise((resolve, reject) => {
    const socket = connect(port, '127.0.0.1', () => resolve(socket.end())).on('error', reject);
  });

/** A real nginx, in one process, with a loopback port in front of each of `targets`. */
export async function startNginx(targets: number[]) {
  const ports: number[] = [];
  for (const _ of targets) ports.push(await freePort());
  const servers = targets.map(
    (target, index) =>
      `server { listen 127.0.0.1:${ports[index]}; location / { proxy_pass http://127.0.0.1:${target}; ${NGINX_LINES} } }`,
  );
  return { ports, process: await runNginx(servers.join('\n'), ports) };
}

/** A real nginx with these settings in its `http` block, once it listens on `ports`. */
export async function runNginx(settings: string, ports: number[]) {
  const folder = mkdtempSync(join(tmpdir(), 'belay-nginx-'));
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${folder};`);
  const http = `http { access_log off; ${temporary.join(' ')} ${settings} }`;
  writeFileSync(join(folder, 'nginx.conf'), `daemon off; master_process off; pid ${folder}/pid; events {} ${http}`);

  const process = new Process('nginx', ['-e', 'stderr', '-c', join(folder, 'nginx.conf')]);
  void process.exited.then(() => rmSync(folder, { recursive: true }));
  await until('nginx to start', async () => !process.alive || (await Promise.all(ports.map(accepts))));
  if (!process.alive) throw new Error(`nginx did not start: ${process.stderr}`);
  return process;
}
