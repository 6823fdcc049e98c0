/** A state's hash is the XOR of one of these for each of its parts, so a change costs two, whatever the state's size. */

function mix(place: number, value: number, seed: number): number {
  let hash = Math.imul(place + 1, seed);
  hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + Math.imul(value, seed);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

export const lowHash = (place: number, value: number): number => mix(place, value, 0x9e3779b1);
export const highHash = (place: number, value: number): number => mix(place, value, 0x27d4eb2f);
