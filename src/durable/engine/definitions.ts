/** Changes a stored schedule or subscription without losing what another process wrote meanwhile. */
import type { Gateway } from './gateway.js';

/**
 * Replaces a definition by what `change` makes of its value, or deletes it if that is nothing, and says whether it
 * existed. If another process changes it in between, `change` is asked again.
 */
export async function redefine(
  gateway: Gateway,
  name: string,
  change: (current: Uint8Array | undefined) => Uint8Array | undefined,
): Promise<boolean> {
  for (;;) {
    const current = (await gateway.definitions()).find((definition) => definition.name === name);
    const value = change(current?.value);
    const unchanged = value && current ? Buffer.compare(value, current.value) === 0 : !value && !current;
    if (unchanged || (await gateway.call((store) => store.define({ name, version: current?.version ?? 0, value })))) {
      return current !== undefined;
    }
  }
}
