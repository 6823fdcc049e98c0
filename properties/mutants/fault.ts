/** A fault that can be planted in one source file. */
import type { Edit } from '../simulator/build/bundle.js';

export interface Fault {
  name: string;
  /** From the root of the project. */
  file: string;
  plant(source: string): string;
}

/** Pairs of a text that occurs once in the file, and what to put in its place. */
export type Replacements = [string, string][];

export function replacing(name: string, file: string, replacements: Replacements): Fault {
  const plant = (source: string): string =>
    replacements.reduce((text, [before, after]) => {
      const parts = text.split(before);
      if (parts.length === 2) return parts.join(after);
      throw new Error(`The mutant "${name}" needs this once in ${file}, not ${parts.length - 1} times: ${before}`);
    }, source);
  return { name, file, plant };
}

export function editOf(fault: Fault): Edit {
  return (file, source) => (file === fault.file ? fault.plant(source) : source);
}
