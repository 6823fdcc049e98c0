/** Stores which tasks and workflows an event starts. */
import { serialize } from '../../codec/index.js';
import { readValue } from '../records.js';
import { redefine } from './definitions.js';
import type { Gateway } from './gateway.js';
import type { StoredTarget } from './target.js';

/** The event's name without colons, so that what follows one cannot be taken for part of the name. */
export function eventPrefix(event: string): string {
  return `${event.replaceAll('%', '%25').replaceAll(':', '%3A')}:`;
}

const prefixOf = (event: string) => `subscription:${eventPrefix(event)}`;

/** Stores or deletes a subscription, and says whether it existed. */
export function setSubscription(
  gateway: Gateway,
  event: string,
  target: StoredTarget,
  wanted: boolean,
): Promise<boolean> {
  return redefine(gateway, `${prefixOf(event)}${target.kind}:${target.name}`, () =>
    wanted ? serialize(target) : undefined,
  );
}

export async function subscribersOf(gateway: Gateway, event: string): Promise<StoredTarget[]> {
  const prefix = prefixOf(event);
  const definitions = await gateway.definitions();
  return definitions.filter(({ name }) => name.startsWith(prefix)).map(({ value }) => readValue(value) as StoredTarget);
}
