// The demo page. `Recorder` takes the microphone or a file through a `StreamAttempt` to the `TranscriptView`, and this
// file ties them to the page's controls.
import { Access, type ListedModel } from './access.js';
import { announce, askForToken, copyOnClick, find, READY, showStatus } from './dom.js';
import { Options } from './options.js';
import { ModelPanel, offerCopyButtons, showHowToConnect } from './panels.js';
import { Recorder } from './recorder.js';
import { TranscriptView } from './transcript.js';

const access = new Access();
const transcript = new TranscriptView();
const modelPanel = new ModelPanel();
const options = new Options();
const recorder = new Recorder({ access, transcript, modelPanel, options, refresh });
const fileInput = find<HTMLInputElement>('#file');

async function refresh(): Promise<ListedModel> {
  const model = await access.model();
  askForToken(false);
  await options.offer(model);
  modelPanel.show(model);
  showHowToConnect(access.paths);
  return model;
}

async function signIn(): Promise<void> {
  const field = find<HTMLInputElement>('#token');
  const pasted = field.value;
  field.value = '';
  announce('#token-fault', '');
  try {
    await access.accept(pasted);
    await refresh();
  } catch (error) {
    return announce('#token-fault', (error as Error).message);
  }
  find('#talk').focus();
  if (recorder.busy) recorder.retry();
  else showStatus(READY);
}

// The second click of a double click would land on whatever the button has become.
find('#talk').addEventListener('click', ({ detail }) => detail < 2 && recorder.press());
for (const action of ['retry', 'discard'] as const) {
  find(`#${action}`).addEventListener('click', ({ detail }) => {
    if (detail > 1) return;
    recorder[action]();
    find('#talk').focus();
  });
}
find('#choose').addEventListener('click', () => fileInput.click());
fileInput.addEventListener('change', () => {
  recorder.openFiles([...(fileInput.files ?? [])]);
  // So that choosing the same file again is a change.
  fileInput.value = '';
});

for (const type of ['dragover', 'dragleave', 'drop'] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    find('#stage').classList.toggle('dropping', type === 'dragover');
    if (type === 'drop') recorder.openFiles([...event.dataTransfer.files]);
  });
}

find('#sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  void signIn();
});

copyOnClick(find('#copy'), () => transcript.text);
find('#save').addEventListener('click', () => {
  const href = `data:text/plain;charset=utf-8,${encodeURIComponent(transcript.text)}`;
  Object.assign(document.createElement('a'), { href, download: 'transcript.txt' }).click();
});
find('#clear').addEventListener('click', () => {
  transcript.clear();
  modelPanel.clearMarks();
  find('#undo').hidden = false;
  find('#talk').focus();
});
find('#undo').addEventListener('click', ({ detail }) => {
  if (detail > 1) return;
  transcript.undoClear();
  find('#undo').hidden = true;
  find('#talk').focus();
});

// Audio cannot be stored, so the browser asks before it leaves any that has no text yet.
addEventListener('beforeunload', (event) => {
  if (!transcript.store() || recorder.busy) event.preventDefault();
});
// A phone may discard a hidden tab with no other event.
document.addEventListener('visibilitychange', () => transcript.store());

offerCopyButtons();
showHowToConnect();
refresh().catch((error: Error) => recorder.busy || recorder.showError(error));
