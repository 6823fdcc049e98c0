// The tasks of the data scenario, which the serial programs call too.
import { listOf } from '../scenarios/scenario.js';

export { compute } from './common.js';

export type Totals = Map<string, { orders: number; cents: number }>;

function addTo(totals: Totals, city: string, orders: number, cents: number): void {
  const total = totals.get(city);
  if (total === undefined) {
    totals.set(city, { orders, cents });
  } else {
    total.orders += orders;
    total.cents += cents;
  }
}

export function addOrder(totals: Totals, line: string): void {
  const { city, quantity, cents } = JSON.parse(line);
  addTo(totals, city, 1, quantity * cents);
}

export function byCity(lines: string[]): Totals {
  const totals: Totals = new Map();
  for (const line of lines) addOrder(totals, line);
  return totals;
}

export function mergeTotals(totals: Totals, more: Totals): Totals {
  for (const [city, { orders, cents }] of more) addTo(totals, city, orders, cents);
  return totals;
}

export const WORDS = listOf(5000, (index) => `word-${index}`);

export function wordLength({ index, words = WORDS }: { index: number; words?: string[] }): number {
  return words[index % words.length].length;
}
