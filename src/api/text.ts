// Tenants and remotes write text that admins read in a terminal. None of it may move the cursor, or reorder a line.

/** JSON and YAML escape the other control characters by themselves. */
const LEFT_RAW = /[\t\u007f-\u009f\u2028\u2029\p{Bidi_Control}]/gu;
const STEERING = /[\p{Cc}\u2028\u2029\p{Bidi_Control}]+/gu;

export const needsEscaping = (text: string): boolean => text.search(LEFT_RAW) >= 0;

/** For JSON, or YAML whose affected strings are in double quotes. The document still means the same. */
export const escaped = (document: string): string =>
  document.replace(LEFT_RAW, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** The text on one line, with a space for each run of such characters. */
export const plain = (text: string): string => text.replace(STEERING, ' ');

/** The start of a long text, for a message. */
export const excerpt = (text: string, limit = 64): string =>
  text.length > limit ? `${text.slice(0, limit)}...` : text;

/** The start of a long list, for a message, as in "a, b and 3 more". */
export const firstFewOf = (names: string[], most: number): string =>
  names.slice(0, most).join(', ') + (names.length > most ? ` and ${names.length - most} more` : '');
