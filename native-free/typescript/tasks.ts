import { type TaskContext, transfer } from 'skua';

export interface Photo {
  width: number;
  height: number;
}

export function setup(): void {}

export function area({ width, height }: Photo): number {
  return width * height;
}

export async function name(): Promise<string> {
  return 'skua';
}

export function zeros(size: number) {
  const bytes = new Uint8Array(size);
  return transfer(bytes, [bytes.buffer]);
}

export function letters(words: string[]): number {
  return words.join('').length;
}

export function count({ start, end }: { start: number; end: number }): number {
  return end - start;
}

export function depth(levels: number, ctx: TaskContext<typeof import('./tasks.js')>): number {
  return levels === 0 ? 0 : 1 + ctx.fork('depth', levels - 1).join();
}

export function fail(): never {
  throw new Error('thrown here');
}
