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
