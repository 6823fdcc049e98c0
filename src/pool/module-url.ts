/** Turns the first argument of `createPool` into a URL that a worker can import. */
import { pathToFileURL, URL } from 'node:url';
import { invalidOption, mustBe } from '../options/checks.js';
import { hrefOf } from '../platform/urls.js';

/** Two letters at least, since `C:` starts a Windows path. */
const SCHEME = /^[a-z][a-z\d+.-]+:/i;

/** The task module as a URL. A relative path starts from the working directory. */
export function moduleUrl(module: unknown): string {
  const given = hrefOf(module);
  if (typeof given !== 'string' || given === '') throw mustBe('The task module', 'a URL or a path', module);
  if (!SCHEME.test(given)) return pathToFileURL(given).href;
  if (!URL.canParse(given)) throw invalidOption(`The task module ${given} is not a valid URL`);
  return new URL(given).href;
}
