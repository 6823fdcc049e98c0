/** Turns the first argument of `createPool` into a URL that a worker can import. */
import { pathToFileURL } from 'node:url';
import { invalidOption, mustBe } from '../options/checks.js';

/** Two letters at least, since `C:` starts a Windows path. */
const SCHEME = /^[a-z][a-z\d+.-]+:/i;

/** The task module as a URL. A relative path starts from the working directory. */
export function moduleUrl(module: unknown): string {
  const given = typeof module === 'string' ? module : (module as URL | undefined)?.href;
  if (typeof given !== 'string' || given === '') throw mustBe('The task module', 'a URL or a path', module);
  if (!SCHEME.test(given)) return pathToFileURL(given).href;
  if (!URL.canParse(given)) throw invalidOption(`The task module ${given} is not a valid URL`);
  return new URL(given).href;
}
