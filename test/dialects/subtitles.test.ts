import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SubtitleWriter, subtitles } from '../../src/dialects/subtitles.js';

const whole = (format, words) => [...subtitles(format, [words])].join('');

const spoken = (text: string, from = 0, joined = false) =>
  text
    .split(' ')
    .map((word, index) => ({ text: word, start: from + index * 0.25, end: from + (index + 1) * 0.25, joined }));

const cuesOf = (srt: string) =>
  srt
    .split('\n\n')
    .slice(0, -1)
    .map((block) => {
      const [, times, ...lines] = block.split('\n');
      const [start, end] = times.split(' --> ').map((time) => Date.parse(`1970-01-01T${time.replace(',', '.')}Z`));
      return { start, end, lines };
    });

test('cues break at pauses, and a short one stays up long enough to read', () => {
  const words = [...spoken('hello three', 0.5), ...spoken('thanks goodbye', 90_061.5)];
  expect(whole('srt', words)).toBe(
    '1\n00:00:00,500 --> 00:00:01,500\nhello three\n\n2\n25:01:01,500 --> 25:01:02,000\nthanks goodbye\n\n',
  );
  expect(whole('vtt', words)).toBe(
    'WEBVTT\n\n00:00:00.500 --> 00:00:01.500\nhello three\n\n25:01:01.500 --> 25:01:02.000\nthanks goodbye\n\n',
  );
});

test('no words make a valid, empty file', () => {
  expect([whole('srt', []), whole('vtt', [])]).toEqual(['', 'WEBVTT\n\n']);
});

test('a sentence ends its cue, unless it is over too quickly to read', () => {
  const cues = cuesOf(whole('srt', spoken('Yes. It is on the way. Thanks')));
  expect(cues.map((cue) => cue.lines)).toEqual([['Yes. It is on the way.'], ['Thanks']]);
});

test('a script without spaces gets none, and its wide characters count double', () => {
  const [cue] = cuesOf(whole('srt', spoken(Array(24).fill('語').join(' '), 0, true)));
  expect(cue.lines).toEqual(['語'.repeat(12), '語'.repeat(12)]);
});

test('markup, arrows and line breaks stay text', () => {
  const words = spoken('<unk> R&D --> {\\an8} a\n\nb');
  expect(whole('vtt', words)).toContain('\n&lt;unk&gt; R&amp;D --&gt; {\\an8} a b\n');
  const [line] = cuesOf(whole('srt', words))[0].lines;
  expect(line).not.toMatch(/<unk|-->|\{\\/);
  expect(line.replaceAll('\u2060', '')).toBe('<unk> R&D --> {\\an8} a b');
});

test('any speech keeps its words, in cues that fit a screen and never overlap, however it arrives', () => {
  const step = fc.record({ text: fc.stringMatching(/^[a-z]{1,14}\.?$/), gapMs: fc.nat(800), lengthMs: fc.nat(900) });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 80, size: 'max' }), (steps) => {
      let ms = 0;
      const words = steps.map(({ text, gapMs, lengthMs }) => {
        ms += gapMs + lengthMs;
        return { text, start: (ms - lengthMs) / 1000, end: ms / 1000, joined: false };
      });
      const writer = new SubtitleWriter('srt');
      const srt = words.map((word) => writer.add([word])).join('') + writer.end();
      expect(srt).toBe(whole('srt', words));

      const cues = cuesOf(srt);
      expect(cues.flatMap((cue) => cue.lines).join(' ')).toBe(words.map((word) => word.text).join(' '));
      cues.forEach(({ start, end, lines }, index) => {
        expect(lines.length).toBeLessThanOrEqual(2);
        expect(Math.max(...lines.map((line) => line.length))).toBeLessThanOrEqual(42);
        expect(start).toBeGreaterThanOrEqual(cues[index - 1]?.end ?? 0);
        expect(end - start).toBeGreaterThan(0);
        expect(end - start).toBeLessThanOrEqual(7000);
      });
    }),
    { seed: 7, numRuns: 50 },
  );
});

test('two people who talk at once each keep their own cue, under their name', () => {
  const voices = [
    spoken('I was just saying').map((word) => ({ ...word, name: 'Speaker A' })),
    spoken('go on', 0.25).map((word) => ({ ...word, name: 'Speaker B' })),
  ];
  expect([...subtitles('vtt', voices)].join('')).toMatch(
    /^WEBVTT\n\n00:00:00.000 --> .*\n<v Speaker A>I was just saying\n\n00:00:00.250 --> .*\n<v Speaker B>go on\n\n$/,
  );
  expect([...subtitles('srt', voices)].join('')).toMatch(/\n\n2\n.*\n\[Speaker B] go on\n/);
});
