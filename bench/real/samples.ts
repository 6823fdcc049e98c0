// Ordinary inputs for the real-work tasks. Each is different for each `seed`, and the same in every process.
import { listOf } from '../scenarios/scenario.js';
import type { Message, Product } from '../tasks/real.js';

const NAMES = [
  'Ada Okafor',
  'Bruno Lindqvist',
  'Chloé Martin',
  'Dev Raman',
  'Elena Petrova',
  'Finn Walsh',
  'Grace Kim',
];
const CITIES = ['Amsterdam', 'Bristol', 'Cork', 'Düsseldorf', 'Lisbon', 'Málaga', 'Oslo', 'Turin', 'Zürich'];
const WORDS = (
  'the of and a to in is that for it with as on by this from or an be at which can all when each request server ' +
  'cache value thread result update record client version before after between without returns creates default'
).split(' ');

/** A whole number below `limit` that looks random. */
function scatter(seed: number, limit: number): number {
  const mixed = Math.imul(seed + 1, 0x9e3779b1);
  return (Math.imul(mixed ^ (mixed >>> 15), 0x85ebca6b) >>> 8) % limit;
}

const pick = <Value>(values: Value[], seed: number): Value => values[scatter(seed, values.length)];
const words = (count: number, seed: number): string => listOf(count, (at) => pick(WORDS, seed * 97 + at)).join(' ');

/** The value as a server has it after parsing a request. */
const parsed = <Value>(value: Value): Value => JSON.parse(JSON.stringify(value));

export function order(seed: number): object {
  return parsed({
    id: `ord_${100_000_000 + seed}`,
    customer: {
      name: pick(NAMES, seed),
      email: `customer${seed}@example.com`,
      address: { street: `${seed + 1} Harbour Street`, city: pick(CITIES, seed), postcode: `${1000 + seed} AB` },
    },
    lines: listOf(8, (line) => ({
      sku: `SKU-${scatter(seed * 8 + line, 100_000)}`,
      quantity: 1 + scatter(seed + line, 5),
      price: scatter(seed * 8 + line, 20_000) / 100,
    })),
    currency: 'EUR',
    note: seed % 3 === 0 ? words(8, seed) : null,
  });
}

export function claims(seed: number): object {
  return { sub: `user-${seed}`, name: pick(NAMES, seed), roles: ['reader', 'editor'], exp: 4_000_000_000 + seed };
}

/** About 2 KB. */
export function markdown(seed: number): string {
  const section = (at: number): string =>
    `## ${words(3, at)}\n\n${words(22, at + 1)} **${words(2, at + 2)}**, \`${pick(WORDS, at)}()\` and ` +
    `[${words(2, at + 3)}](https://example.com/${at}). ${words(18, at + 4)}.\n\n` +
    `- ${words(6, at + 5)}\n- *${words(2, at + 6)}* ${words(4, at + 7)}\n- ${words(5, at + 8)}\n\n` +
    `\`\`\`js\nconst value = await client.get('/records/${at}');\n\`\`\`\n`;
  return parsed(`# Release ${seed}\n\n${listOf(4, (part) => section(seed * 40 + part * 10)).join('\n')}`);
}

export function products(seed: number): Product[] {
  return parsed(
    listOf(50, (row) => ({
      id: seed * 50 + row,
      name: words(3, seed * 50 + row),
      price: scatter(seed + row, 50_000) / 100,
      inStock: scatter(seed + row, 5) > 0,
      tags: listOf(1 + scatter(row, 3), (tag) => pick(WORDS, row * 3 + tag)),
    })),
  );
}

export function csv(seed: number): string {
  const row = (id: number): string =>
    [
      id,
      pick(NAMES, id),
      `customer${id}@example.com`,
      pick(CITIES, id),
      scatter(id, 100_000) / 100,
      scatter(id, 2) === 0,
      id % 4 === 0 ? `"${words(2, id)}, ${words(3, id + 1)}"` : '',
    ].join(',');
  return ['id,name,email,city,total,paid,note', ...listOf(500, (at) => row(seed * 500 + at))].join('\n');
}

/** About 4 KB. */
export function source(seed: number): string {
  const part = (at: number): string => `
import { request${at}, HttpError as Failure${at} } from './client-${at}.js';

export class Store${at} extends EventTarget {
  #entries = new Map();

  constructor({ limit = ${seed + 100}, onEvict } = {}) {
    super();
    this.limit = limit;
    this.onEvict = onEvict ?? (() => {});
  }

  async load(id, options) {
    if (this.#entries.has(id) && !options?.fresh) return this.#entries.get(id);
    try {
      const { data, headers } = await request${at}(\`/records/\${id}\`, { ...options, retries: 3 });
      const tags = data.tags.filter((tag) => tag.length > 0).map((tag) => tag.toLowerCase());
      this.#entries.set(id, { data, tags, version: Number(headers['x-version']) || 1 });
    } catch (error) {
      if (!(error instanceof Failure${at}) || error.status >= 500) throw error;
      return null;
    }
    for (const [key, entry] of this.#entries) {
      if (this.#entries.size <= this.limit) break;
      this.#entries.delete(key);
      this.onEvict(key, entry);
    }
    return this.#entries.get(id);
  }
}
`;
  return listOf(4, part).join('');
}

/** Lines of a log, which compress as text does. */
export function logBytes(size: number, seed: number): Buffer {
  const line = (at: number): string =>
    `${1_700_000_000 + at * 7} GET /records/${scatter(at, 9999)} 200 ${words(5, at)}\n`;
  const text = listOf(Math.ceil(size / 40), (at) => line(seed * 10_000 + at)).join('');
  return Buffer.alloc(size, text);
}

export function noise(size: number, seed: number): ArrayBuffer {
  return new Int32Array(size / 4).map((_, at) => Math.imul(at + seed, 0x9e3779b1)).buffer;
}

export function route(seed: number): object {
  const coordinates = listOf(200, (at) => [
    4.9 + at / 1e3 + scatter(seed + at, 99) / 1e5,
    52.3 + scatter(at, 999) / 1e5,
  ]);
  return parsed({ type: 'LineString', coordinates });
}

const AUTHORS = [...NAMES, '山田 太郎', 'Ольга Смирнова', 'محمد حسن', 'Νίκος Παππάς', '김민준'];
const PHRASES = [
  'ありがとうございます。',
  'Спасибо, всё работает.',
  'Looks good to me 👍',
  '请再试一次。',
  'See you at nine.',
];

export function messages(seed: number): Message[] {
  return listOf(100, (at) => ({
    author: pick(AUTHORS, seed * 100 + at),
    text: parsed(`${pick(PHRASES, at)} ${words(4, seed + at)}`),
    sentAt: new Date(1_700_000_000_000 + scatter(seed * 100 + at, 86_400) * 1000),
    replyTo: at % 3 === 0 ? null : at - 1,
  }));
}
