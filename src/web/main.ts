// The demo page. `recorder.ts` takes the microphone or a file through a `StreamAttempt` to `transcript.ts`, and this file
// ties them to the page's controls.
import { acceptToken } from './access.js';
import { announce, copyOnClick, find, READY, showStatus } from './dom.js';
import { clearMarks, showHowToConnect } from './panels.js';
import * as recorder from './recorder.js';
import * as transcript from './transcript.js';

/** The second click of a double click is ignored, since it would land on whatever the button has become. */
function onPress(selector: string, action: () => void): void {
  find(selector).addEventListener('click', ({ detail }) => {
    if (detail > 1) return;
    action();
    find('#talk').focus();
  });
}

onPress('#talk', recorder.press);
onPress('#retry', recorder.retry);
onPress('#discard', recorder.discard);
onPress('#undo', () => {
  transcript.undoClear();
  find('#undo').hidden = true;
});
find('#clear').addEventListener('click', () => {
  transcript.clear();
  clearMarks();
  find('#undo').hidden = false;
  find('#talk').focus();
});

const fileInput = find<HTMLInputElement>('#file');
find('#choose').addEventListener('click', () => fileInput.click());
fileInput.addEventListener('change', () => {
  recorder.openFiles(fileInput.files ?? []);
  // So that choosing the same file again is a change.
  fileInput.value = '';
});

for (const type of ['dragover', 'dragleave', 'drop'] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    find('#stage').classList.toggle('dropping', type === 'dragover');
    if (type === 'drop') recorder.openFiles(event.dataTransfer.files);
  });
}

find('#sign-in').addEventListener('submit', async (event) => {
  event.preventDefault();
  const field = find<HTMLInputElement>('#token');
  const pasted = field.value;
  field.value = '';
  announce('#token-fault', '');
  try {
    await acceptToken(pasted);
    await recorder.refresh();
  } catch (error) {
    return announce('#token-fault', (error as Error).message);
  }
  find('#talk').focus();
  if (recorder.isBusy()) recorder.retry();
  else showStatus(READY);
});

copyOnClick(find('#copy'), transcript.text);
for (const block of document.querySelectorAll('#connect pre')) {
  copyOnClick(find('button', block.previousElementSibling as Element), () => block.textContent);
}
find('#save').addEventListener('click', () => {
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(transcript.text())}`;
  Object.assign(document.createElement('a'), { href, download: 'transcript.txt' }).click();
});

// Audio cannot be stored, so the browser asks before it leaves any that has no text yet.
addEventListener('beforeunload', (event) => {
  if (!transcript.store() || recorder.isBusy()) event.preventDefault();
});
// A phone may discard a hidden tab with no other event.
document.addEventListener('visibilitychange', transcript.store);

showHowToConnect();
recorder.refresh().catch((error: Error) => recorder.isBusy() || recorder.showError(error));
