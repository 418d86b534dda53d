import { decodeFile } from '../../audio/files/decode.js';

const MAX_CLIP_SECONDS = 30;

/** Reads a short recording, for a canary or the doctor. */
export async function readClip(path: string, sampleRate: number): Promise<Int16Array> {
  const blocks: Buffer[] = [];
  try {
    for await (const block of decodeFile(path, { sampleRate, maxSeconds: MAX_CLIP_SECONDS })) {
      blocks.push(Buffer.from(block.buffer, block.byteOffset, block.byteLength));
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    const cause = code === 'ENOENT' ? 'there is no such file' : message;
    throw new Error(`cannot use the clip ${path} (${cause}): name a recording of at most ${MAX_CLIP_SECONDS} s`);
  }
  return new Int16Array(Uint8Array.from(Buffer.concat(blocks)).buffer);
}
