import { announce, find } from './dom.js';
import type { TranscriptView } from './transcript.js';

const COPIED_MS = 1500;

/** Makes Copy and Save work. */
export function offerCopyAndSave(transcript: TranscriptView): void {
  find('#copy').addEventListener('click', async () => {
    try {
      await navigator.clipboard.writeText(transcript.text);
      find('#copy').textContent = 'Copied';
      setTimeout(() => announce('#copy', 'Copy'), COPIED_MS);
    } catch {
      announce('#notice', 'This browser keeps its clipboard from the page. Use Save, or select the text.');
    }
  });
  find('#save').addEventListener('click', () => {
    const href = `data:text/plain;charset=utf-8,${encodeURIComponent(transcript.text)}`;
    Object.assign(document.createElement('a'), { href, download: 'transcript.txt' }).click();
  });
}
