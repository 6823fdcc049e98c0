/** Keeps the rows of a list where they are while the list changes, so that a press lands on the row that was meant. */
import { useRef, useState } from 'preact/hooks';
import type { Paged } from '../wire.js';

export interface Steady<Row> {
  /** A row that has `gone` holds its place until the pointer has left the list. */
  shown: { row: Row; gone: boolean }[];
  /** How many rows have come that belong above those shown. They wait for `catchUp`. */
  newer: number;
  catchUp(): void;
  setPointedAt(pointedAt: boolean): void;
}

export function useSteadyRows<Row extends { id: string }>(page: Paged<Row> | undefined): Steady<Row> {
  const kept = useRef<Steady<Row>['shown']>([]);
  const [pointedAt, setPointedAt] = useState(false);
  const [, setCatchUps] = useState(0);
  const rows = page?.rows ?? [];
  const fresh = new Map(rows.map((row) => [row.id, row]));
  const known = new Set(kept.current.map(({ row }) => row.id));
  // Newer rows may have pushed the last of those shown on to the next page, which is not the same as their having gone.
  const lastOnPage = page?.next ? kept.current.findLastIndex(({ row }) => fresh.has(row.id)) : Infinity;
  const isPushed = rows.length > 0 && !known.has(rows[0].id);
  let shown = kept.current.map(({ row, gone }, index) => ({
    row: fresh.get(row.id) ?? row,
    gone: !fresh.has(row.id) && (gone || !isPushed || index < lastOnPage),
  }));
  const hasLiveRows = shown.some(({ gone }) => !gone);
  if (!pointedAt || rows.length === 0) shown = shown.filter(({ gone }) => !gone);
  const lastKnown = rows.findLastIndex(({ id }) => known.has(id));
  const below = !hasLiveRows || lastKnown >= 0 ? rows.slice(lastKnown + 1) : [];
  kept.current = [...shown, ...below.map((row) => ({ row, gone: false }))];
  const catchUp = (): void => {
    kept.current = [];
    setCatchUps((count) => count + 1);
  };
  const newer = rows.filter(({ id }) => !known.has(id)).length - below.length;
  return { shown: kept.current, newer, catchUp, setPointedAt };
}
