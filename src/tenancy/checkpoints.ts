import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from 'node:crypto';
import { BelayError } from '../protocol/errors.js';
import { acceptedSecrets, type Secrets } from './secrets.js';

export const CHECKPOINT_LIFE_MS = 10 * 60_000;

const CIPHER = 'aes-256-gcm';
const TIME_BYTES = 6;
const HEADER_BYTES = TIME_BYTES + 12;
const TAG_BYTES = 16;
/** A GCM key is good for 2^32 random nonces, which a large fleet would use up, so each hour has its own key. */
const KEY_PERIOD_MS = 3_600_000;

/** A checkpoint opens only where all three are as they were. */
export interface CheckpointBinding {
  readonly tenant: string;
  readonly pool: string;
  /** Any text that names the audio's encoding, rate and channels. */
  readonly format: string;
}

export interface Resume {
  readonly sessionId: string;
  readonly epoch: number;
  readonly startedAtMs: number;
  /** The metered audio before the checkpoint. */
  readonly audioMs: number;
  /** The JSON that was sealed. */
  readonly payload: unknown;
}

/** Seals a session's state for its client to keep, as base64url of: time, nonce, ciphertext, tag. */
export class Checkpoints {
  readonly #secrets: Secrets;
  #sealing: { period: number; key: Buffer } | undefined;

  constructor(secrets: Secrets) {
    this.#secrets = secrets;
  }

  seal(binding: CheckpointBinding, { sessionId, epoch, startedAtMs, audioMs, payload }: Resume): string {
    const nowMs = Date.now();
    const period = periodOf(nowMs);
    if (this.#sealing?.period !== period) this.#sealing = { period, key: deriveKey(this.#secrets.current, period) };
    const header = randomBytes(HEADER_BYTES);
    header.writeUIntBE(nowMs, 0, TIME_BYTES);

    const cipher = createCipheriv(CIPHER, this.#sealing.key, header.subarray(TIME_BYTES));
    cipher.setAAD(associatedData(nowMs, binding));
    const body = cipher.update(JSON.stringify([sessionId, epoch, startedAtMs, audioMs, payload]), 'utf8');
    return Buffer.concat([header, body, cipher.final(), cipher.getAuthTag()]).toString('base64url');
  }

  open(text: string, binding: CheckpointBinding): Resume {
    const sealed = Buffer.from(text, 'base64url');
    const wellFormed = sealed.length > HEADER_BYTES + TAG_BYTES && sealed.toString('base64url') === text;
    for (const secret of wellFormed ? acceptedSecrets(this.#secrets) : []) {
      const sealedAtMs = sealed.readUIntBE(0, TIME_BYTES);
      const json = decrypt(sealed, deriveKey(secret, periodOf(sealedAtMs)), associatedData(sealedAtMs, binding));
      if (json === undefined) continue;
      if (Date.now() - sealedAtMs > CHECKPOINT_LIFE_MS) throw refusal('is over 10 minutes old: start a new session');
      const [sessionId, epoch, startedAtMs, audioMs, payload] = JSON.parse(json);
      return { sessionId, epoch, startedAtMs, audioMs, payload };
    }
    throw refusal('is not valid for this tenant, model and audio format');
  }
}

const refusal = (fault: string): BelayError =>
  new BelayError('BAD_CHECKPOINT', `the checkpoint in \`resume\` ${fault}`);

const periodOf = (timeMs: number): number => Math.floor(timeMs / KEY_PERIOD_MS);

const deriveKey = (secret: string, period: number): Buffer =>
  Buffer.from(hkdfSync('sha256', secret, '', `belay checkpoint v1 ${period}`, 32));

const associatedData = (sealedAtMs: number, { tenant, pool, format }: CheckpointBinding): Buffer =>
  Buffer.from(JSON.stringify([sealedAtMs, tenant, pool, format]));

function decrypt(sealed: Buffer, key: Buffer, associated: Buffer): string | undefined {
  const decipher = createDecipheriv(CIPHER, key, sealed.subarray(TIME_BYTES, HEADER_BYTES));
  decipher.setAAD(associated).setAuthTag(sealed.subarray(-TAG_BYTES));
  try {
    return Buffer.concat([decipher.update(sealed.subarray(HEADER_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
