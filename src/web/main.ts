import { Access, type ListedModel } from './access.js';
import { showHowToConnect } from './connect-panel.js';
import { announce, find } from './dom.js';
import { ModelPanel } from './model-panel.js';
import { Options } from './options.js';
import { Recorder } from './recorder.js';
import { askForToken, READY, showStatus } from './status.js';
import { TranscriptView } from './transcript.js';
import { offerCopyAndSave } from './transcript-tools.js';

const access = new Access();
const transcript = new TranscriptView();
const modelPanel = new ModelPanel();
const options = new Options();
const recorder = new Recorder({ access, transcript, modelPanel, options, refresh });
const fileInput = find<HTMLInputElement>('#file');

async function refresh(): Promise<ListedModel> {
  const model = await access.model();
  askForToken(false);
  modelPanel.show(model);
  options.offer(model);
  showHowToConnect(access.dev ? 'dev' : 'NAME');
  return model;
}

function openFile(file: File | undefined): void {
  if (file && recorder.busy) announce('#notice', 'Finish or stop this transcription before you open a file.');
  else if (file) void recorder.openFile(file);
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
  openFile(fileInput.files?.[0]);
  // So that choosing the same file again is a change.
  fileInput.value = '';
});

for (const type of ['dragover', 'dragleave', 'drop'] as const) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer?.types.includes('Files')) return;
    event.preventDefault();
    find('#stage').classList.toggle('dropping', type === 'dragover');
    if (type === 'drop') openFile(event.dataTransfer.files[0]);
  });
}

find('#sign-in').addEventListener('submit', (event) => {
  event.preventDefault();
  void signIn();
});

offerCopyAndSave(transcript);
find('#clear').addEventListener('click', () => {
  transcript.clear();
  modelPanel.clearMarks();
  find('#talk').focus();
});

showHowToConnect('NAME');
refresh().catch((error: Error) => recorder.busy || recorder.showError(error));
