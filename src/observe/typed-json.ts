/** Parses JSON without losing digits. The dashboard's page bundles this file, so it uses nothing of Node's. */

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function isInexact(number: string): boolean {
  const value = Number(number);
  return !Number.isFinite(value) || (/^-?\d+$/.test(number) && !Number.isSafeInteger(value));
}

/**
 * Reads JSON that an operator has typed or pasted. Throws a `SyntaxError` for other text, and a `RangeError` for a
 * number that `JSON.parse` would round in silence, such as a long id.
 */
export function parseTypedJson(text: string): unknown {
  const value: unknown = JSON.parse(text.trim());
  const inexact = text.match(STRING_OR_NUMBER)?.find((token) => !token.startsWith('"') && isInexact(token));
  if (inexact)
    throw new RangeError(`${inexact.slice(0, 40)} cannot be held exactly as a number. Put it in double quotes.`);
  return value;
}
