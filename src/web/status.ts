// What the page says of itself, and which of its controls can be used.
import { announce, find } from './dom.js';

export interface Status {
  readonly label: string;
  readonly tone: 'idle' | 'live' | 'trouble';
  readonly notice?: string;
  readonly button: 'Start talking' | 'Cancel' | 'Stop' | 'Finishing';
  /** Audio is waiting, and nothing more is being recorded. `failed` means that no stream is trying to send it. */
  readonly kept?: 'waiting' | 'failed' | undefined;
}

export const READY: Status = { label: 'Ready', tone: 'idle', button: 'Start talking' };

export function showStatus({ label, tone, notice = '', button, kept }: Status): void {
  announce('#state', label);
  announce('#notice', notice);
  find('#state').dataset.state = tone;
  const idle = button === 'Start talking' && !kept;
  find('#talk-label').textContent = button;
  find('#talk').classList.toggle('running', button !== 'Start talking');
  // Not `disabled`, which would take the keyboard's focus away.
  find('#talk').ariaDisabled = String(button === 'Finishing' || kept === 'failed');
  find<HTMLFieldSetElement>('#options').disabled = !idle;
  find('#kept').hidden = !kept;
  find('#retry').hidden = kept !== 'failed';
}

export function askForToken(asking: boolean): void {
  const wasHidden = find('#sign-in').hidden;
  find('#sign-in').hidden = !asking;
  if (asking && wasHidden) find('#token').focus();
}
