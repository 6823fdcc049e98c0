/** Prints a command's results as text or as JSON. */
import { formatTable, printable } from '../../toolkit/terminal.js';
import { formatJson } from './json.js';

/** Prints `value` as JSON if that was asked for, and else `text()`, which must have made users' text printable. */
export function report({ json }: { json?: boolean }, value: unknown, text: () => string): void {
  console.log(json ? formatJson(value) : text());
}

/** A remark for the operator, kept out of what a script reads. */
export function remark(text: string): void {
  console.error(printable(text));
}

/** In UTC and to the second, as in `2030-01-31T08:00:00Z`. */
export function formatTime(at: number | undefined): string {
  return at === undefined ? '-' : new Date(at).toISOString().replace(/\.\d+Z$/, 'Z');
}

/** A table whose columns are all text. */
export function textTable(rows: readonly (readonly string[])[]): string {
  return formatTable(rows, Number.POSITIVE_INFINITY);
}

/** Parts with an empty line between them, without those that are missing. */
export function sections(...parts: (string | false)[]): string {
  return parts.filter(Boolean).join('\n\n');
}
