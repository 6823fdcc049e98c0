/** Holds state that several of the page's components follow. */
import { useEffect, useState } from 'preact/hooks';

/** A value that code outside any component can set, and that components follow. */
export class Shared<Value> {
  value: Value;
  readonly #followers = new Set<() => void>();

  constructor(value: Value) {
    this.value = value;
  }

  set(value: Value): void {
    this.value = value;
    for (const follower of this.#followers) follower();
  }

  follow(follower: () => void): () => void {
    this.#followers.add(follower);
    return () => void this.#followers.delete(follower);
  }
}

export function useShared<Value>(shared: Shared<Value>): Value {
  const [, setSeen] = useState(() => shared.value);
  useEffect(() => {
    const look = (): void => setSeen(() => shared.value);
    look();
    return shared.follow(look);
  }, [shared]);
  return shared.value;
}
