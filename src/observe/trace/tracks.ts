/** Assigns each attempt to a track, which is one row of a timeline. */
import type { PoolSettings } from '../../pool/extension.js';

export interface Track {
  tid: number;
  name: string;
  freeAt: number;
}

/** A track for each worker, and further ones where its attempts overlap: slices on one track may only nest. */
export class Tracks {
  readonly #byWorker: Track[][] = [];
  #count = 0;

  constructor(groups: PoolSettings['groups']) {
    for (const { name, threads } of groups) {
      for (let index = 0; index < threads; index++) {
        const worker = `worker ${this.#byWorker.length}`;
        this.#byWorker.push([this.#open(name === undefined ? worker : `${worker} (${name})`)]);
      }
    }
  }

  firstOf(workerId: number): Track {
    return this.#byWorker[workerId][0];
  }

  /** Call this in order of `startedAt`. */
  place(workerId: number, startedAt: number, endedAt: number): Track {
    const tracks = this.#byWorker[workerId];
    let track = tracks.find(({ freeAt }) => freeAt <= startedAt);
    if (!track) {
      track = this.#open(`${tracks[0].name} +${tracks.length}`);
      tracks.push(track);
    }
    track.freeAt = endedAt;
    return track;
  }

  /** Every track, with those of one worker next to each other. */
  all(): Track[] {
    return this.#byWorker.flat();
  }

  #open(name: string): Track {
    return { tid: ++this.#count, name, freeAt: Number.NEGATIVE_INFINITY };
  }
}
