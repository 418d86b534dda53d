// Tags and names come from clients, so whatever a terminal would obey is spelt out, as JSON would spell it.

export const printable = (text: string): string =>
  text.replace(
    /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );

/** The same, but tabs and line feeds stay. */
export const printableLines = (text: string): string => text.replace(/[^\t\n]+/g, printable);
