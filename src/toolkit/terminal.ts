/** Writes for a terminal: users' text made harmless, tables, and a progress bar. */
import stringWidth from 'string-width';

/** Spells out control characters and direction overrides, so that users' text cannot steer the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/** Lines up rows of cells. The first `textColumns` are aligned left, and the rest, being figures, right. */
export function formatTable(rows: readonly (readonly string[])[], textColumns = 1): string {
  const cells = rows.map((row) => row.map(printable));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, stringWidth(cell));
  }
  const pad = (cell: string, column: number): string => {
    const padding = ' '.repeat(widths[column] - stringWidth(cell));
    return column < textColumns ? cell + padding : padding + cell;
  };
  return cells.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

const BAR_WIDTH = 24;
const REDRAW_MS = 100;
const LOGGED_STEPS = 10;

/** A bar on standard error. In a log or a pipe it is a plain line for each tenth of the way. */
export class ProgressBar {
  #drawnAt = Number.NEGATIVE_INFINITY;
  #loggedStep = 0;

  update(share: number, label: string): void {
    const filled = Math.round(share * BAR_WIDTH);
    const percent = `${Math.floor(share * 100)}%`.padStart(4);
    const line = `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} ${percent}  ${printable(label)}`;
    if (process.stderr.isTTY) this.#redraw(line);
    else this.#log(line, Math.floor(share * LOGGED_STEPS));
  }

  /** Frees the line for other output. */
  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
    this.#drawnAt = Number.NEGATIVE_INFINITY;
  }

  #redraw(line: string): void {
    const now = performance.now();
    if (now - this.#drawnAt < REDRAW_MS) return;
    this.#drawnAt = now;
    process.stderr.write(`\r${line.slice(0, (process.stderr.columns || 80) - 1)}\x1b[K`);
  }

  #log(line: string, step: number): void {
    if (step <= this.#loggedStep) return;
    this.#loggedStep = step;
    process.stderr.write(`${line}\n`);
  }
}
