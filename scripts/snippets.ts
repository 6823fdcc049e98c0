/** Reads the fenced code of a page of the docs. */
import { readFileSync } from 'node:fs';

export interface Snippet {
  language: string;
  code: string;
  line: number;
  /** The name in a first line such as `// tasks.ts`. */
  fileName: string | undefined;
}

export function snippetsOf(page: string): Snippet[] {
  const text = readFileSync(page, 'utf8');
  return [...text.matchAll(/^```(\w*)\n([\s\S]*?)^```/gm)].map(({ 1: language, 2: code, index }) => ({
    language,
    code,
    line: text.slice(0, index).split('\n').length,
    fileName: /^\/\/ ([\w.-]+\.[cm]?[jt]s)\b/.exec(code)?.[1],
  }));
}
