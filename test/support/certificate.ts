import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';

/** A self-signed certificate for 127.0.0.1. A process trusts it if NODE_EXTRA_CA_CERTS is its `path`. */
export function loopbackCertificate() {
  const folder = mkdtempSync(`${tmpdir()}/belay-tls-`);
  const request =
    'req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=belay -addext subjectAltName=IP:127.0.0.1';
  execFileSync('openssl', request.split(' '), { cwd: folder, stdio: 'ignore' });
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(`${folder}/${name}`));
  return { key, cert, path: `${folder}/cert`, remove: () => rmSync(folder, { recursive: true }) };
}
