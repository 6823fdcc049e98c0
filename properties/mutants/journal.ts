/** Keeps what each check has said of each fault, so that a long hunt can be stopped and taken up again. */
import { appendFileSync, existsSync, readFileSync } from 'node:fs';

interface Entry {
  id: string;
  check: string;
  /** Left out if the check passed. */
  failure?: string | undefined;
}

export class Journal {
  private readonly entries: Entry[];
  private readonly file: string | undefined;

  /** The file has a line of JSON for each entry. Without one, nothing is kept. */
  constructor(file?: string) {
    const lines = file !== undefined && existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
    this.entries = lines.filter((line) => line !== '').map((line) => JSON.parse(line));
    this.file = file;
  }

  /** The entry of the check that has caught a fault, if one has. */
  catchOf(id: string): Entry | undefined {
    return this.entries.findLast((entry) => entry.id === id && entry.failure !== undefined);
  }

  has(id: string, check: string): boolean {
    return this.entries.some((entry) => entry.id === id && entry.check === check);
  }

  add(entry: Entry): void {
    this.entries.push(entry);
    if (this.file !== undefined) appendFileSync(this.file, `${JSON.stringify(entry)}\n`);
  }
}
