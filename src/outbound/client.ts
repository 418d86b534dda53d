export type OutboundErrorKind = 'refused' | 'failed' | 'stalled' | 'too-large';

/** Its message holds no part of a URL, since even a host's name may be a secret (G11). */
export class OutboundError extends Error {
  override readonly name = 'OutboundError';
  readonly kind: OutboundErrorKind;

  constructor(kind: OutboundErrorKind, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Keeps only the code of a network error, whose message may quote the address. */
export function outboundError(thrown: unknown, idleMs: number): OutboundError {
  if (thrown instanceof OutboundError) return thrown;
  const { code = (thrown as Error).name } = thrown as NodeJS.ErrnoException;
  if (/^UND_ERR_\w+_TIMEOUT$/.test(code)) return new OutboundError('stalled', `nothing came for ${idleMs / 1000} s`);
  return new OutboundError('failed', `${causeOf(String(code))} (${code})`);
}

function causeOf(code: string): string {
  if (/^(ENOTFOUND|EAI_)/.test(code)) return "the server's name does not resolve";
  if (/CERT|TLS|SSL|SIGNATURE/.test(code)) return "the server's TLS or its certificate is not valid";
  if (/^(UND_ERR_(SOCKET|RES_CONTENT_LENGTH_MISMATCH)|ECONNRESET|EPIPE)$/.test(code)) return 'the connection broke off';
  if (code.startsWith('Z_')) return 'the body is not whole gzip, as its Content-Encoding says';
  return 'the server could not be reached';
}
