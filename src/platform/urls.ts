/** Recognises URL objects, whichever class made them: under jsdom the global `URL` is not Node's. */

/** The text of a URL object. Any other value is returned as it is. */
export function hrefOf(value: unknown): unknown {
  const href = typeof value === 'object' ? (value as Partial<URL> | null)?.href : undefined;
  return typeof href === 'string' ? href : value;
}
