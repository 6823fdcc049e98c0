/** Feeds a loop from a file, with ranges of bytes for its workers to read. */
import type { LineRange, OpenFile } from '../../../codec/lines.js';
import type { Inlet, Source } from '../source.js';
import { closeFile, type HeldFile, openFile } from './file.js';
import { LineScanner } from './scanner.js';

/** Opens its file at the first pull, and holds it until the loop has ended. */
abstract class FileSource<Into extends Inlet> implements Source<Into> {
  length: number | undefined;
  pulling = false;
  private readonly path: string;
  private opening: Promise<HeldFile> | undefined;

  constructor(path: string) {
    this.path = path;
  }

  abstract pull(most: number, inlet: Into): Promise<void> | undefined;

  /** Workers may still have ranges to read. */
  async close(): Promise<void> {}

  release(): Promise<void> | undefined {
    return closeFile(this.opening);
  }

  /** A pull that has to wait for the file. */
  protected async waitFor(inlet: Inlet, step: (held: HeldFile) => unknown): Promise<void> {
    this.pulling = true;
    this.opening ??= openFile(this.path);
    try {
      await step(await this.opening);
    } catch (error) {
      inlet.sourceFailed(error);
    }
    this.pulling = false;
  }
}

/** Finds the line ends on this thread, for a loop that must know how many lines a range holds before it is run. */
export class CountedLines extends FileSource<Inlet> {
  private scanner: LineScanner | undefined;

  pull(most: number, inlet: Inlet): Promise<void> | undefined {
    if (this.scanner?.hasLines) {
      inlet.addLines(this.scanner.take(most));
      return undefined;
    }
    return this.waitFor(inlet, async (held) => {
      this.scanner ??= new LineScanner(held);
      if (!(await this.scanner.read())) inlet.sourceEnded();
    });
  }
}

export interface RangeInlet extends Inlet {
  addRange(range: LineRange): void;
}

/** Cuts a file anywhere, without reading it. `length` and `most` count bytes. */
export class ByteRanges extends FileSource<RangeInlet> {
  private file: OpenFile | undefined;
  private position = 0;

  pull(most: number, inlet: RangeInlet): Promise<void> | undefined {
    const { file, position: start } = this;
    if (file === undefined) {
      return this.waitFor(inlet, (held) => {
        this.file = held.file;
        this.length = held.file.size;
      });
    }
    this.position = Math.min(file.size, start + most);
    if (start < file.size) inlet.addRange({ file, start, end: this.position });
    if (this.position === file.size) inlet.sourceEnded();
    return undefined;
  }
}
