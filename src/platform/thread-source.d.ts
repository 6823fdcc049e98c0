/** A source file and its imports as one script; see `scripts/thread-source.ts`. */
declare module 'thread:*' {
  const source: string;
  export default source;
}
