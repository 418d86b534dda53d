/** `died`: no connection, or a lost one. `stalled`: no answer. `broken`: a wrong answer. `full`: no room just now. */
export type FaultKind = 'died' | 'stalled' | 'broken' | 'full';

/** What went wrong with a backend. The message goes to logs and operators, so it never quotes a result (G11). */
export class BackendFault extends Error {
  override readonly name = 'BackendFault';
  readonly kind: FaultKind;

  constructor(kind: FaultKind, message: string) {
    super(message);
    this.kind = kind;
  }
}
