import type { Logger } from '../../telemetry/logger.js';
import type { Principal } from '../../tenancy/tokens.js';
import type { Reply } from '../http/transport.js';

export const ADMIN = { port: 'admin', scope: 'stt:admin' } as const;
export const NO_CONTENT: Reply = { status: 204 };

/** Every change that an admin makes is logged with the key or token that made it. */
export function audit(log: Logger, admin: Principal, message: string, fields: object): void {
  log.info({ ...fields, admin: admin.tenant, adminJti: admin.tokenIds[0] }, message);
}
