// The tasks of the real-work scenario: well-known libraries, used as their own guides use them.
import { createHash, createSecretKey } from 'node:crypto';
import { deflateSync } from 'node:zlib';
import { parse } from 'acorn';
import jwt from 'jsonwebtoken';
import { marked } from 'marked';
import Papa from 'papaparse';
import { createElement as h } from 'react';
import { renderToString } from 'react-dom/server';
import { z } from 'zod';

export { noop } from './common.js';

const Order = z.object({
  id: z.string().min(8),
  customer: z.object({
    name: z.string(),
    email: z.email(),
    address: z.object({ street: z.string(), city: z.string(), postcode: z.string().max(10) }),
  }),
  lines: z.array(z.object({ sku: z.string(), quantity: z.int().positive(), price: z.number().nonnegative() })).min(1),
  currency: z.enum(['EUR', 'GBP', 'USD']),
  note: z.string().nullable(),
});

export function validateOrder(order: unknown): z.infer<typeof Order> {
  return Order.parse(order);
}

const TOKEN_KEY = createSecretKey(Buffer.from('a key that signs nothing but benchmark tokens'));

export function signToken(claims: object): string {
  return jwt.sign(claims, TOKEN_KEY, { noTimestamp: true });
}

export function verifyToken(token: string): unknown {
  return jwt.verify(token, TOKEN_KEY, { algorithms: ['HS256'] });
}

export function renderMarkdown(text: string): string {
  return marked.parse(text, { async: false });
}

export interface Product {
  id: number;
  name: string;
  price: number;
  inStock: boolean;
  tags: string[];
}

function ProductRow({ id, name, price, inStock, tags }: Product) {
  return h(
    'tr',
    { className: inStock ? 'in-stock' : 'sold-out' },
    h('td', null, h('a', { href: `/products/${id}` }, name)),
    h('td', null, price.toFixed(2)),
    h('td', null, tags.join(', ')),
  );
}

export function renderProducts(products: Product[]): string {
  const rows = products.map((product) => h(ProductRow, { key: product.id, ...product }));
  return renderToString(h('table', null, h('tbody', null, rows)));
}

export function parseCsv(text: string): unknown[] {
  return Papa.parse(text, { header: true, dynamicTyping: true }).data;
}

export function parseSource(source: string): unknown {
  return parse(source, { ecmaVersion: 'latest', sourceType: 'module' });
}

export function deflate(bytes: ArrayBuffer): Uint8Array {
  return deflateSync(new Uint8Array(bytes));
}

/** Inverts the colours of RGBA pixels, in place. */
export function invertTile(tile: ArrayBuffer): ArrayBuffer {
  const pixels = new Uint8Array(tile);
  for (let at = 0; at < pixels.length; at += 4) {
    pixels[at] = 255 - pixels[at];
    pixels[at + 1] = 255 - pixels[at + 1];
    pixels[at + 2] = 255 - pixels[at + 2];
  }
  return tile;
}

/** Replaces the first word of a buffer with a checksum of all the others. */
export function stampChecksum(buffer: ArrayBuffer): ArrayBuffer {
  const words = new Int32Array(buffer);
  let sum = 0;
  for (let at = 1; at < words.length; at++) sum = (sum + words[at]) | 0;
  words[0] = sum;
  return buffer;
}

export function vectorLength(vector: Float32Array): number {
  let sum = 0;
  for (let at = 0; at < vector.length; at++) sum += vector[at] * vector[at];
  return Math.sqrt(sum);
}

export function hashUpload(bytes: Uint8Array): string {
  return createHash('sha256').update(bytes).digest('hex');
}

const EARTH_KM = 6371;
const radians = (degrees: number): number => (degrees * Math.PI) / 180;

/** The length of a GeoJSON line in kilometres, by the haversine formula. */
export function measureRoute({ coordinates }: { coordinates: number[][] }): number {
  let km = 0;
  for (let at = 1; at < coordinates.length; at++) {
    const [fromLongitude, fromLatitude] = coordinates[at - 1].map(radians);
    const [toLongitude, toLatitude] = coordinates[at].map(radians);
    const across = Math.cos(fromLatitude) * Math.cos(toLatitude) * Math.sin((toLongitude - fromLongitude) / 2) ** 2;
    km += 2 * EARTH_KM * Math.asin(Math.sqrt(Math.sin((toLatitude - fromLatitude) / 2) ** 2 + across));
  }
  return km;
}

export interface Message {
  author: string;
  text: string;
  sentAt: Date;
  replyTo: number | null;
}

const collator = new Intl.Collator('en');

export function sortMessages(messages: Message[]): Message[] {
  return messages.toSorted((a, b) => collator.compare(a.author, b.author) || a.sentAt.getTime() - b.sentAt.getTime());
}
