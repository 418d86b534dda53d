/**
 * Cuts a mono 16-bit WAV file into frames. k6 cannot load packages, hence a reader of its own.
 * @param {ArrayBuffer} wav
 * @param {{ text: string, start?: number, end: number }[]} turns
 * @param {number} frameMs
 */
export function readSpeech(wav, turns, frameMs) {
  const view = new DataView(wav);
  const tagAt = (offset) => String.fromCharCode(...new Uint8Array(wav.slice(offset, offset + 4)));
  const chunks = {};
  for (let at = 12; tagAt(8) === 'WAVE' && at + 8 <= wav.byteLength; ) {
    const size = view.getUint32(at + 4, true);
    chunks[tagAt(at)] = { start: at + 8, end: Math.min(at + 8 + size, wav.byteLength) };
    at += 8 + size + (size % 2);
  }
  const { 'fmt ': format, data } = chunks;
  if (
    !format ||
    !data ||
    view.getUint16(format.start + 2, true) !== 1 ||
    view.getUint16(format.start + 14, true) !== 16
  ) {
    throw new Error('AUDIO must be a mono 16-bit WAV file: ffmpeg -i IN -ac 1 -ar 16000 OUT.wav');
  }

  const sampleRate = view.getUint32(format.start + 4, true);
  const frameBytes = 2 * Math.round((sampleRate * frameMs) / 1000);
  const frames = [];
  // Copies, because k6 sends the whole buffer behind a view.
  for (let at = data.start; at + frameBytes <= data.end; at += frameBytes) frames.push(wav.slice(at, at + frameBytes));

  const seconds = (data.end - data.start) / 2 / sampleRate;
  const inOrder = turns.every((turn, n) => {
    const lastEnd = turns[n - 1]?.end ?? 0;
    const { start = lastEnd, end } = turn;
    return start >= lastEnd && end > start;
  });
  if (!inOrder || !(turns.at(-1)?.end <= seconds + 0.001)) {
    throw new Error(`TURNS must list { text, start, end } in order, within the ${seconds} s of AUDIO`);
  }
  return { sampleRate, frames, turns };
}
