// Sends several small writes as one statement. For a few rows, a statement costs the driver and the server more than its
// rows do, and a step in a chain makes six of them.
import type { Transaction, Writer } from './database.js';

/** Larger writes go one by one: they gain nothing, and together they might pass the server's limit for a message. */
const MAX_JOINED_BYTES = 2 ** 20;

/** The text for each sequence of statements that has been joined, as a tree. There are only a few dozen. */
interface Joint {
  parts: string[];
  text: string;
  next: Map<string, Joint>;
}
const ROOT: Joint = { parts: [], text: '', next: new Map() };

/** Each write is one INSERT, UPDATE or DELETE. They run in no order, so none may touch a row that another does. */
export class JoinedWrites implements Writer {
  readonly #writes: { text: string; values: unknown[] }[] = [];

  write(text: string, values: unknown[] = []): void {
    this.#writes.push({ text, values });
  }

  send(transaction: Transaction): void {
    const all = this.#writes.flatMap(({ values }) => values);
    const bytes = all.reduce((sum: number, value) => sum + (value instanceof Uint8Array ? value.length : 0), 0);
    if (this.#writes.length > 1 && bytes <= MAX_JOINED_BYTES) transaction.write(this.#joinedText(), all);
    else for (const { text, values } of this.#writes) transaction.write(text, values);
  }

  #joinedText(): string {
    let joint = ROOT;
    let offset = 0;
    for (const { text, values } of this.#writes) {
      joint = joint.next.get(text) ?? extend(joint, text, offset);
      offset += values.length;
    }
    return joint.text;
  }
}

function extend(joint: Joint, text: string, offset: number): Joint {
  const renumbered = text.replace(/\$(\d+)/g, (_, position) => `$${Number(position) + offset}`);
  const parts = [...joint.parts, `write${joint.parts.length} AS (${renumbered})`];
  const extended = { parts, text: `WITH ${parts.join(', ')} SELECT`, next: new Map() };
  joint.next.set(text, extended);
  return extended;
}
