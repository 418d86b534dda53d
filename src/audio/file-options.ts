import type { FileHandle } from 'node:fs/promises';
import type { DeclaredFormat } from './format.js';

/** What a server decides about the disk and the processes that a file would take. Either refuses by throwing. */
export interface FfmpegHost {
  /** Whose file it is. */
  readonly owner: string;
  /** Puts a file on disk, where it stays the host's to close. `asSent` means that nothing was cut from its start. */
  store(bytes: AsyncIterable<Uint8Array>, asSent: boolean): Promise<FileHandle>;
  /** Comes before the file waits for ffmpeg. */
  admit(): Promise<unknown>;
}

export interface FileOptions {
  /** The rate to decode to. */
  readonly sampleRate: number;
  readonly signal?: AbortSignal | undefined;
  /** With a raw `encoding`, bytes that are no known file are raw audio. */
  readonly declared?: DeclaredFormat | undefined;
  readonly maxBytes?: number | undefined;
  /** Bounds what a small compressed file may expand to. */
  readonly maxSeconds?: number | undefined;
  readonly host?: FfmpegHost | undefined;
  /** Called once, before the first block. */
  readonly onFormat?: ((format: { channels: number }) => void) | undefined;
  /** Called after the last block if part of the file was not decoded. The message is for the file's sender. */
  readonly onWarning?: ((message: string) => void) | undefined;
}
