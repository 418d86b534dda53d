// Callbacks are signed as Standard Webhooks specifies, with a key for each tenant that comes from BELAY_SECRET.
import { createHmac, hkdfSync } from 'node:crypto';
import type { CallbackOrder } from '../../tenancy/callback-queue.js';
import { acceptedSecrets, type Secrets } from '../../tenancy/secrets.js';
import type { SizedBody } from '../http/transport.js';

function keyOf(secret: string, tenant: string): Buffer {
  const root = Buffer.from(hkdfSync('sha256', secret, '', 'belay callback signature', 32));
  return createHmac('sha256', root).update(tenant).digest();
}

export const callbackSecret = ({ current }: Secrets, tenant: string): string =>
  `whsec_${keyOf(current, tenant).toString('base64')}`;

/** During a rotation there are two signatures, so that a receiver may hold either secret. */
export async function signatureHeaders(
  secrets: Secrets,
  { id, principal }: CallbackOrder,
  body: SizedBody['parts'],
): Promise<Record<string, string>> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const macs = acceptedSecrets(secrets).map((secret) =>
    createHmac('sha256', keyOf(secret, principal.tenant)).update(`${id}.${timestamp}.`),
  );
  for await (const bytes of body) for (const mac of macs) mac.update(bytes);
  const signatures = macs.map((mac) => `v1,${mac.digest('base64')}`);
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': signatures.join(' ') };
}
