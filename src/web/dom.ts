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
