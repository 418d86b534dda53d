const COPIED_MS = 1500;

/** The page's own markup is trusted to hold what is asked for. */
export function find<T extends HTMLElement = HTMLElement>(selector: string, root: ParentNode = document): T {
  return root.querySelector(selector) as T;
}

/** A screen reader announces a live region each time that it is written, even with the same words. */
export function announce(selector: string, text: string): void {
  if (find(selector).textContent !== text) find(selector).textContent = text;
}

/** As a player shows a time: 1:05. */
export function clock(seconds: number): string {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, '0')}`;
}

export function element(tag: string, text = '', className = ''): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function copyOnClick(button: HTMLElement, text: () => string): void {
  button.addEventListener('click', async () => {
    try {
      await navigator.clipboard.writeText(text());
      button.textContent = 'Copied';
      setTimeout(() => button.replaceChildren('Copy'), COPIED_MS);
    } catch {
      announce('#notice', 'This browser keeps its clipboard from the page. Select the text to copy it.');
    }
  });
}

/** What the page keeps through a reload. It goes with the tab, and a browser may refuse to store it. */
export const tabStorage = {
  get(key: string): string {
    try {
      return sessionStorage.getItem(key) ?? '';
    } catch {
      return '';
    }
  },
  /** Tells whether it was stored. */
  set(key: string, value: string): boolean {
    try {
      sessionStorage.setItem(key, value);
      return true;
    } catch {
      return false;
    }
  },
};

/** What the page says of itself, and which of its controls can be used. */
export interface Status {
  readonly label: string;
  readonly tone: 'idle' | 'live' | 'trouble';
  readonly notice?: string;
  readonly button: 'Start talking' | 'Cancel' | 'Stop' | 'Finishing';
  /** Audio is waiting, and nothing more is being recorded. `failed` means that no stream is trying to send it. */
  readonly kept?: 'waiting' | 'failed';
}

export const READY: Status = { label: 'Ready', tone: 'idle', button: 'Start talking' };

export function showStatus({ label, tone, notice = '', button, kept }: Status): void {
  announce('#state', label);
  announce('#notice', notice);
  find('#state').dataset.state = tone;
  const idle = button === 'Start talking' && !kept;
  find('#talk-label').textContent = button;
  find('#talk').classList.toggle('contrast', button !== 'Start talking');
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
